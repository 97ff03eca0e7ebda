import os
import signal
import socket
import subprocess
import sys
from itertools import islice

import numpy as np
import pytest
import torch
from training import small_run
from training.small_run import Noise, finished, trainer_at

from nasion import NasionError
from nasion.synthesis.face_models.builtin import builtin_model
from nasion.training.checkpoint import Checkpoint
from nasion.training.data.groups import GeneratedGroups
from nasion.training.losses.contrastive import error_loss
from nasion.training.recipe import load_recipe
from nasion.training.trainer import default_workers

ONE_THREAD = os.environ | {"OMP_NUM_THREADS": "1"}
linux = pytest.mark.skipif(sys.platform != "linux", reason="uses SIGKILL and the interface lo")


@pytest.fixture(autouse=True)
def one_thread():
    """Rounding depends on the number of threads, so this process must match its children."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


def assert_same(first, second):
    torch.testing.assert_close(first, second, rtol=0, atol=0)


def assert_same_checkpoint(first, second):
    first, second = Checkpoint.load(first), Checkpoint.load(second)
    assert first.facts == second.facts
    assert_same(first.tensors, second.tensors)


@pytest.mark.parametrize("stop", [1, 2, 5, 7])
def test_a_run_stopped_at_any_step_resumes_to_the_same_result(tmp_path, stop):
    whole = finished(trainer_at(tmp_path / "whole"))
    first = trainer_at(tmp_path / "broken")
    list(islice(first.run(lambda network: abs(first.step - 4)), stop))
    assert_same(finished(trainer_at(tmp_path / "broken")), whole)
    assert_same_checkpoint(tmp_path / "broken", tmp_path / "whole")


def test_a_generated_stream_resumes_to_the_same_result_with_or_without_workers(tmp_path):
    small = ["steps=3", "checkpoint_steps=1", "optimisation.decay_steps=2"]
    small += ["encoding={centres=[32,8],radii_mm=[8,30],neighbours=[4,4],training_points=900}"]
    small += ["backbone={widths=[8,8],hidden=8,dimension=8}", "population={people=2,spacing_mm=4}"]
    parts = load_recipe("sur3d-paper", small).parts()
    groups = GeneratedGroups(builtin_model(), parts.population, parts.encoding, 2, 0)

    def trainer(name):
        return trainer_at(tmp_path / name, groups, preset="sur3d-paper", small=small)

    finished(trainer("whole"))
    next(trainer("broken").run())
    finished(trainer("broken"), workers=1)
    assert_same_checkpoint(tmp_path / "broken", tmp_path / "whole")


@linux
def test_a_run_killed_while_saving_resumes_to_the_same_result(tmp_path):
    killed = subprocess.run([sys.executable, small_run.__file__, tmp_path], env=ONE_THREAD)
    assert killed.returncode == -signal.SIGKILL
    resumed = trainer_at(tmp_path / "killed")
    assert resumed.step == 4
    assert_same(finished(resumed), finished(trainer_at(tmp_path / "whole")))
    assert_same_checkpoint(tmp_path / "killed", tmp_path / "whole")


@linux
def test_two_processes_share_the_groups_agree_on_the_weights_and_resume(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = ["--master-addr=127.0.0.1", f"--master-port={free.getsockname()[1]}"]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", *address]
    environment = ONE_THREAD | {"GLOO_SOCKET_IFNAME": "lo"}
    subprocess.run(
        [*torchrun, small_run.__file__, tmp_path], env=environment, check=True, timeout=300
    )
    first, second = (dict(np.load(tmp_path / f"{rank}.npz")) for rank in (0, 1))
    np.testing.assert_array_equal(first["weights"], second["weights"])
    asked = {tuple(key) for key in [*first["asked"], *second["asked"]]}
    assert len(asked) == 14
    assert asked >= {(group, visit) for group in range(4) for visit in range(3)}
    assert_same_checkpoint(tmp_path / "broken", tmp_path / "whole")
    assert "shared disk" in str(first["error"]) and "shared disk" in str(second["error"])


def test_the_checkpoint_that_validates_best_is_kept(tmp_path):
    trainer = trainer_at(tmp_path / "first")
    list(islice(trainer.run(), 4))
    assert_same(finished(trainer_at(tmp_path / "best")), trainer.network.state_dict())
    last = trainer_at(tmp_path / "last", changes=["validated=false"])
    finished(last)
    assert last.best_step == 7


def test_a_nan_batch_stops_with_its_cause_and_keeps_the_checkpoint(tmp_path):
    with pytest.raises(NasionError, match=r"step 6: the batch holds NaN.*checkpoint is kept"):
        finished(trainer_at(tmp_path / "spoiled", Noise(spoiled=6)))
    resumed = trainer_at(tmp_path / "spoiled")
    assert resumed.step == 4
    assert_same(finished(resumed), finished(trainer_at(tmp_path / "whole")))


def test_a_diverging_run_names_the_rate(tmp_path):
    with pytest.raises(NasionError, match=r"lower optimisation\.rate"):
        finished(trainer_at(tmp_path / "state", changes=["optimisation.rate=1e30"]))


def test_only_a_sound_checkpoint_of_the_same_run_is_taken_up(tmp_path):
    finished(trainer_at(path := tmp_path / "state"))
    assert trainer_at(path).step == 7
    with pytest.raises(NasionError, match="another recipe"):
        trainer_at(path, changes=["seed=1"])
    assert trainer_at(path, changes=["centring=0.1", "calibration_groups=3"]).step == 7
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(NasionError, match="damaged"):
        trainer_at(path)


def test_each_gpu_gets_its_share_of_the_spare_cores(monkeypatch):
    monkeypatch.setattr("nasion.training.trainer.core_count", lambda: 32)
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "4")
    assert [default_workers(torch.device(name)) for name in ("cuda", "cpu")] == [7, 0]


@pytest.mark.parametrize(("people", "strangers"), [([0, 0, 1], 2.0), ([0, 0, 0], 1.0)])
def test_the_error_loss_on_known_distances(people, strangers):
    """All squared distances are 2. With no stranger to measure them by, the unit is 1."""
    log_error = torch.zeros(3, requires_grad=True)
    loss = error_loss(log_error, torch.eye(3), torch.tensor(people))
    assert loss.item() == pytest.approx((np.log(2) - np.log(2 / strangers)) ** 2 / 2, abs=1e-4)
    loss.backward()
    assert log_error.grad.isfinite().all()
    assert error_loss(log_error, torch.eye(3), torch.arange(3)) == 0
