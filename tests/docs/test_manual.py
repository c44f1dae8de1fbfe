"""The manual's links, commands and examples work as written."""

import json
import pkgutil
import re
import shlex
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from upath import UPath

from cogvox.storage.synthetic import write_synthetic_study, write_synthetic_word_lists
from cogvox.synthetic.cohort import synthetic_features
from tests.crossval.test_engine import predictors_of, score
from tests.system.rig import metrics

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_python_names_exist(page):
    text = page.read_text()
    for statement in re.findall(r"^from cogvox\S* import .*", text, re.MULTILINE):
        exec(statement)
    for name in re.findall(r"`(cogvox(?:\.\w+)+)`", text):
        pkgutil.resolve_name(name)


def test_the_api_reference_has_every_public_name():
    listed = re.findall(r"^::: (.*)", (ROOT / "docs/api.md").read_text(), re.MULTILINE)
    documented = [pkgutil.resolve_name(name) for name in listed]
    for module in map(pkgutil.resolve_name, ("cogvox", "cogvox.models")):
        assert [name for name in module.__all__ if getattr(module, name) not in documented] == []


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def commands(page):
    """The arguments of each cogvox command. In a console block, the other lines are output."""
    code = "".join(blocks(page, "(?:sh|console)")).replace("\\\n", "")
    lines = re.findall(r"^(?:\$ )?cogvox (.*)", code, re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines]


def cogvox(machine, *arguments):
    return machine.start(Path(sys.executable).with_name("cogvox"), *arguments).finish()


@pytest.mark.system
def test_the_readme(machine):
    write_synthetic_study(machine.folder / "lab", people=40, voxel_size=12)
    for name in ("participants.csv", "gm"):
        shutil.move(machine.folder / "lab" / name, machine.folder)
    init, *others = commands("README.md")
    cogvox(machine, *init)
    study = machine.folder / "study.toml"
    study.write_text(shrunk(study.read_text()))
    for command in others:
        cogvox(machine, *command)
    assert set(metrics(machine.folder / "out")["target"]) == {"RAVLT_immediate"}
    assert "report.html" in zipfile.ZipFile(machine.folder / "supplement.zip").namelist()


@pytest.mark.system
def test_the_tutorial_from_a_wheel_and_the_demo_from_a_git_url(machine, monkeypatch):
    source, wheels = machine.folder / "source", machine.folder / "wheels"
    uv = shutil.which("uv") or ROOT / ".tools/uv/bin/uv"
    subprocess.run(["git", "clone", "-q", ROOT, source], check=True)
    subprocess.run([uv, "build", "-q", "--wheel", "-o", wheels, source], check=True)
    shutil.rmtree(source)
    subprocess.run([uv, "venv", "-q", "-p", sys.executable, machine.folder / "env"], check=True)
    python = machine.folder / "env/bin/python"
    install = [uv, "pip", "install", "-q", "--compile-bytecode", "-p", python]
    subprocess.run([*install, *wheels.glob("*.whl")], check=True, cwd=machine.folder)
    monkeypatch.setattr(sys, "executable", str(python))

    for command in commands("docs/tutorial.md"):
        printed = cogvox(machine, *command)
        if command[0] == "demo":
            assert "better than chance" in printed
        if command[0] == "init":
            study = machine.folder / "lab/mine.toml"
            study.write_text(shrunk(study.read_text()))
    (row,) = pd.read_csv(machine.folder / "new.csv").itertuples()
    assert 0 <= row.low < row.predicted <= row.high <= 30
    assert "report.html" in zipfile.ZipFile(machine.folder / "supplement.zip").namelist()

    from_git = ["--reinstall-package", "cogvox", f"cogvox @ git+{ROOT.as_uri()}"]
    subprocess.run([*install, *from_git], check=True, cwd=machine.folder)
    (origin,) = machine.folder.glob("env/lib/*/site-packages/cogvox-*/direct_url.json")
    assert json.loads(origin.read_text())["vcs_info"]["vcs"] == "git"
    report = machine.folder / "lab/out/report.html"
    report.unlink()  # the demo reuses its fits, and must put this back
    assert "better than chance" in cogvox(machine, "demo", "lab")
    assert report.exists()


@pytest.mark.system
def test_the_tutorial_on_prognosis(machine, monkeypatch):
    page = "docs/tutorial-prognosis.md"
    (cohort,), (study,) = blocks(page, "python"), blocks(page, "toml")
    monkeypatch.chdir(machine.folder)
    exec(cohort.replace("people=700, voxel_size=8", "people=150, voxel_size=12"))
    Path("clinic/prognosis.toml").write_text(shrunk(study))
    for command in commands(page):
        cogvox(machine, *command)
    risks = pd.read_csv("risks.csv")
    assert len(risks) == 2 and risks["risk_at_36"].between(0, 1).all()
    assert Path("pages/S0008.html").exists()


@pytest.mark.system
def test_the_tutorial_on_python(machine):
    code = "".join(blocks("docs/tutorial-python.md", "python"))
    few = "folds=3, repeats=1, permutations=2, bootstraps=2"
    code = code.replace(", permutations=0", "").replace("evaluate(X, y,", f"evaluate(X, y, {few},")
    code = code.replace('"analysis": {', f'"analysis": {{**dict({few}),')
    printed = machine.start(sys.executable, "-c", code).finish()
    for shown in blocks("docs/tutorial-python.md", "text"):
        headings = shown.splitlines()[0].split()
        assert headings in [line.split() for line in printed.splitlines()]
    assert "S0203" in printed and (machine.folder / "out/report.html").exists()


def shrunk(study):
    """The same study with the fewest units and coarse voxels."""
    study = re.sub(r"(?m)^(repeats|permutations|bootstraps|folds) = .*", "", study)
    study = re.sub(r"(?m)^voxel_size = 4", "voxel_size = 12", study)
    counts = "folds = 3\nrepeats = 1\npermutations = 2\nbootstraps = 2"
    return study.replace("[analysis]\n", f"[analysis]\n{counts}\n")


@pytest.mark.system
@pytest.mark.parametrize(
    ("paper", "fitted"),
    # Moradi: 2 scores × 3 models × (6 subsets + 3 with controls × 2 corrections and a control).
    [("moradi2017", 2 * 3 * 15), ("stonnington2010", 3 * 2), ("clark2016", 5), ("prognosis", 9)],
)
def test_the_examples(machine, paper, fitted):
    lab = machine.folder / "lab"
    write_synthetic_study(lab, people=200 if paper == "prognosis" else 60, voxel_size=12)
    write_synthetic_word_lists(UPath(lab / "fluency"))
    lists = pd.read_csv(lab / "fluency/lists.csv")  # as in real files, one task was not given
    lists.query("id != 'S100' or task != 'f'").to_csv(lab / "fluency/lists.csv", index=False)
    (lab / "paper.toml").write_text(shrunk((ROOT / "examples" / f"{paper}.toml").read_text()))
    cogvox(machine, "run", lab / "paper.toml", "--out", "out", "--quick")
    found = metrics(machine.folder / "out")
    found = found.query("group == 'all' and metric in ['q2', 'auc', 'concordance']")
    assert (~found["model"].str.contains("mean|demographics|site")).sum() == fitted
    assert found["value"].notna().all()


def test_the_example_of_ones_own_estimator_predicts():
    (code,) = blocks("docs/how-do-i.md", "python")
    exec(code.partition("results =")[0], names := {})
    X, table = synthetic_features(people=150, voxels=300, signal=4)
    assert (
        score("q2", table["RAVLT_immediate"].to_numpy(float), predictors_of(X), names["svr"]) > 0.2
    )


def test_the_first_example_in_python_runs(capsys):
    code = blocks("docs/python.md", "python")[0]
    exec(code.replace("]])\n\n", "]], repeats=1, permutations=3, bootstraps=3)\n\n", 1))
    assert "gaussian_process+baseline" in capsys.readouterr().out
