"""A campaign's command, run for real."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import optuna
import pytest

from optuna_statfilter.cli import main
from optuna_statfilter.study.opening import open_storage
from tests.support.real_parts import COMMAND, wait_until

RESULT = 'print("working"); print(json.dumps({"cost": (x - 0.7) ** 2, "size": x}))'


def write(folder, script=RESULT, top="", limit=0.5):
    lines = "import json, os, subprocess, sys, time", "x = float(sys.argv[1])", script
    (folder / "simulate.py").write_text("\n".join(lines))
    (folder / "c.toml").write_text(
        f"""{top}
command = [{json.dumps(sys.executable)}, "-S", "simulate.py", "{{x}}", "--mode={{mode}}"]
[parameters]
x = {{ low = 0, high = 1 }}
mode = {{ choices = ["$(touch made); a b"] }}
[objectives]
cost = {{ direction = "minimize" }}
[limits]
size = {{ at_most = {limit} }}
"""
    )
    return str(folder / "c.toml")


def stored(location):
    return optuna.load_study(study_name="c", storage=open_storage(str(location))).trials


def alive(pid):
    status = Path(f"/proc/{pid}/stat")
    return status.exists() and status.read_text().rpartition(") ")[2][0] != "Z"


@pytest.mark.outcome
def test_it_optimises_resumes_and_uses_no_shell(tmp_path, capsys):
    path = write(tmp_path, f'assert sys.argv[2] == "--mode=$(touch made); a b"; {RESULT}')
    for trials in "6", "12":
        main(["run", path, "--trials", trials, "--workers", "2"])
    assert "[12/12] Trial" in (output := capsys.readouterr().out) and "Best so far: trial" in output
    assert len(stored(tmp_path / "c.db")) == 12 and not (tmp_path / "made").exists()
    assert not list((tmp_path / "c.output").iterdir())
    for limit, low in (0.5, 0.498), (0.4, 0):  # the file's limit holds, with no new trial
        main(["report", write(tmp_path, limit=limit), "--json"])
        assert low <= json.loads(capsys.readouterr().out)[0]["best"][0]["params"]["x"] <= limit


@pytest.mark.parametrize(
    "script, cause",
    [
        ("sys.exit('no licence')", "exited with code 1 after 'no licence'"),
        ("print('done')", "no JSON object: 'done'"),
        ("print(json.dumps({'cost': 1}))", "no number for 'size'"),
        ("print(json.dumps({'cost': float('nan'), 'size': 1}))", "no number for 'cost'"),
        ("print('slow', flush=True); time.sleep(60)", "over the timeout of 2 s"),
    ],
)
def test_it_stops_if_the_first_few_fail(tmp_path, script, cause):
    path = write(tmp_path, script, "timeout = 2")
    with pytest.raises(SystemExit, match=f"All 5 trials so far failed.*{cause}"):
        main(
            ["run", path, "--trials", "30", "--workers", "5", "--storage", f"{tmp_path}/s.journal"]
        )
    assert cause in stored(tmp_path / "s.journal")[0].user_attrs["failure"]
    assert any(file.read_text() for file in (tmp_path / "c.output").glob("trial-0.*"))


def test_a_missing_program_costs_no_trial(tmp_path):
    path = Path(write(tmp_path))
    path.write_text(path.read_text().replace(json.dumps(sys.executable), '"./absent"'))
    with pytest.raises(SystemExit, match="Cannot start './absent'"):
        main(["run", str(path), "--trials", "2"])
    main(["run", write(tmp_path), "--trials", "2"])
    assert [trial.state.name for trial in stored(tmp_path / "c.db")] == ["COMPLETE"] * 2


def test_another_direction_is_refused(tmp_path):
    main(["run", path := write(tmp_path), "--trials", "1"])
    Path(path).write_text(Path(path).read_text().replace("minimize", "maximize"))
    with pytest.raises(SystemExit, match="another storage"):
        main(["run", path, "--trials", "2"])


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_after_an_interrupt_no_child_is_left_and_no_trial_is_lost(tmp_path, how):
    hangs = """
if os.path.exists("first"):
    child = subprocess.Popen(["sleep", "100"])
    open("pids.new", "w").write(f"{os.getpid()} {child.pid}"); os.rename("pids.new", "pids")
    child.wait()
open("first", "w")
"""
    with subprocess.Popen(
        [COMMAND, "run", write(tmp_path, hangs + RESULT), "--trials", "3"]
    ) as run:
        wait_until((tmp_path / "pids").exists)
        run.send_signal(how)
    wait_until(lambda: not any(map(alive, (tmp_path / "pids").read_text().split())), 10)
    before = stored(tmp_path / "c.db")
    main(["run", write(tmp_path), "--trials", "3"])
    after = stored(tmp_path / "c.db")
    assert [trial.state.name for trial in after] == ["COMPLETE"] * 3
    assert after[0] == before[0] and after[1].params == before[1].params


def test_a_server_holds_the_campaign(tmp_path, postgres):
    main(["run", write(tmp_path), "--trials", "3", "--storage", postgres])
    assert len(stored(postgres)) == 3
    optuna.delete_study(study_name="c", storage=postgres)
