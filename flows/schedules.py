"""When a served study runs: `--cron`, and whatever was set in the Prefect UI."""

from uuid import UUID

from prefect import get_client
from prefect.client.schemas.actions import DeploymentScheduleCreate
from prefect.client.schemas.objects import DeploymentSchedule
from prefect.client.schemas.schedules import CronSchedule, IntervalSchedule
from prefect.schedules import Cron, Schedule
from tzlocal import get_localzone_name

from cogvox.digest import digest
from cogvox.errors import InputError

_FROM_OPTION = "cron-option-"
"""Starts the slug of the schedule that `--cron` made."""


def cron_schedule(cron: str) -> Schedule:
    try:
        return Cron(cron, timezone=get_localzone_name(), slug=_FROM_OPTION + digest(cron)[:6])
    except ValueError:
        raise InputError(
            f"'{cron}' is not a cron expression. Give minute, hour, day, month and weekday, "
            "in quotes: --cron '0 2 * * *' is every night at 02:00."
        ) from None


def kept_schedules(schedules: list[DeploymentSchedule]) -> list[DeploymentScheduleCreate]:
    """To deploy again with, since Prefect deletes the schedules that it is not given."""
    return [
        DeploymentScheduleCreate(
            schedule=old.schedule, active=old.active, parameters=old.parameters, slug=old.slug
        )
        for old in schedules
        if old.schedule
    ]


def apply_cron(deployment: UUID, cron: Schedule | None) -> None:
    """Replace the schedule of another `--cron`. That of the same stays as the UI left it."""
    with get_client(sync_client=True) as client:
        is_there = False
        for old in client.read_deployment_schedules(deployment):
            if cron and (old.slug == cron.slug or getattr(old.schedule, "cron", "") == cron.cron):
                is_there = True
            elif (old.slug or "").startswith(_FROM_OPTION):
                client.delete_deployment_schedule(deployment, old.id)
        if cron and not is_there:
            client.create_deployment_schedules(
                deployment, [DeploymentScheduleCreate.from_schedule(cron)]
            )


def described_schedules(study: UUID, permutations: UUID) -> list[str]:
    lines = []
    with get_client(sync_client=True) as client:
        for id_, purpose in ((study, ""), (permutations, ", for more permutations")):
            deployment = client.read_deployment(id_)
            for schedule in deployment.schedules:
                is_on = schedule.active and not deployment.paused
                state = "" if is_on else ", switched off in the UI"
                lines.append(f"{_described(schedule)}{purpose}{state}")
    return lines or ["none; add one with --cron"]


def _described(stored: DeploymentSchedule) -> str:
    schedule = stored.schedule
    if isinstance(schedule, IntervalSchedule):
        return f"every {schedule.interval}"
    rule = schedule.cron if isinstance(schedule, CronSchedule) else getattr(schedule, "rrule", "")
    return f"'{' '.join(rule.split())}' ({getattr(schedule, 'timezone', None) or 'UTC'})"
