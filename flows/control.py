"""Keeping a run, and the states that Prefect shows for it and its stages, in agreement."""

import _thread
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import copy_context
from types import FrameType
from typing import Any, ParamSpec, TypeVar

import httpx
from prefect import get_client, get_run_logger, task
from prefect.cache_policies import NO_CACHE
from prefect.events import emit_event
from prefect.exceptions import ObjectNotFound, Pause, TerminationSignal
from prefect.runtime import deployment, flow_run
from prefect.states import Cancelled, Failed, State

from cogvox.errors import CogvoxError

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

POLL_SECONDS = 2
STOPPED = "The run was stopped in Prefect. Finished work is kept."
STOPPED_EVENT = "cogvox.run.stopped"


def stage(name: str, function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """A function as a Prefect task. Its arguments stay out of Prefect, which would walk them all.

    Nothing is cached here: a run resumes from what is in storage, never from Prefect's state.
    """

    def run(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        results: list[Result] = []
        endings: list[BaseException] = []

        @task(name=name, task_run_name=name, cache_policy=NO_CACHE, persist_result=False)
        def call() -> State | None:
            # Prefect would call a stop a crash, and bury a plain message in a traceback.
            try:
                results.append(function(*args, **kwargs))
            except (Pause, KeyboardInterrupt, TerminationSignal) as stop:
                endings.append(stop)
                return Cancelled(message="Stopped. Finished work is kept.")
            except CogvoxError as error:
                endings.append(error)
                return Failed(message=str(error))
            return None

        state = call(return_state=True)
        if endings:
            raise endings[0]
        state.result()  # raises any other error
        return results[0]

    return run


def failed(error: CogvoxError) -> State:
    """For a flow to return, so that the UI shows the cause and no traceback."""
    get_run_logger().error(str(error))
    return Failed(message=str(error))


@contextmanager
def obeying_the_ui() -> Iterator[None]:
    """Interrupt the block, with `Pause`, once this run is paused, cancelled or deleted.

    Prefect itself pauses only between tasks, and takes a paused run to have no process to cancel.
    """
    if threading.current_thread() is not threading.main_thread():  # no other can be interrupted
        yield
        return
    over = threading.Event()
    stops: list[Pause] = []

    def watch() -> None:
        if stop := _wait_for_stop(over):
            stops.append(stop)
            _thread.interrupt_main()

    def interrupt(number: int, frame: FrameType | None) -> None:
        if stops:
            raise stops.pop()
        if callable(usual):
            usual(number, frame)

    usual = signal.signal(signal.SIGINT, interrupt)
    watcher = threading.Thread(target=copy_context().run, args=[watch], daemon=True)
    watcher.start()
    try:
        yield
    except Pause:
        get_run_logger().info(STOPPED)
        emit_event(STOPPED_EVENT, {"prefect.resource.id": f"prefect.flow-run.{flow_run.id}"})
        raise
    finally:
        over.set()
        if signal.getsignal(signal.SIGINT) is interrupt:
            signal.signal(signal.SIGINT, usual)


def _wait_for_stop(over: threading.Event) -> Pause | None:
    """`Pause` ends a flow's process and leaves its state alone, whatever that is."""
    with get_client(sync_client=True) as client:
        while not over.wait(POLL_SECONDS):
            with suppress(httpx.HTTPError):  # the work goes on while the server is away
                try:
                    state: Any = client.read_flow_run(flow_run.id).state
                except ObjectNotFound:
                    return Pause()
                # A run is called crashed after a silence, as when a laptop sleeps.
                if over.is_set() or state.is_running() or state.is_crashed():
                    continue
                if state.is_cancelling():
                    if deployment.id:
                        continue  # whatever started the run will end it
                    state = Cancelled()
                    client.set_flow_run_state(flow_run.id, state, force=True)
                return Pause(state=state)
    return None
