"""Speed of the steering env against TorchDriveSim (Ścibior et al. 2021), on scenes as large."""

import time
from collections.abc import Callable

import torch

from experiments.benchmarks.options_layer import Workload
from experiments.benchmarks.timing import Figures, Work, interleaved, with_ratio
from experiments.experiment import Experiment
from experiments.tasks import DrivingTask
from hrl.driving import SteeringBatch
from hrl.errors import InputError
from hrl.networks.threads import one_thread
from planners import LanePlanner

_SIZE_M, _REAR_AXLE_M, _SPEED_MPS, _SQUARE_M = (4.5, 1.8), 1.4, 5.0, 80.0


def beside_torchdrivesim(experiment: Experiment, repeats: int) -> Figures:
    """Measure the vehicle steps of a CPU second, here and in TorchDriveSim.

    Its own check of collisions covers every vehicle, where ours covers the ego. So a third side
    has it check one vehicle of each scene.
    """
    config, task = experiment.config, experiment.task
    assert isinstance(task, DrivingTask)
    steps, scenes = config.bench.decisions, config.env.node["num_envs"]
    theirs = _simulations(scenes, steps, config.seed)
    env = SteeringBatch(task.recordings("train"), scenes)
    workload = Workload(env, LanePlanner(), steps=steps, seed=config.seed)
    workload()
    vehicles = round(env.simulator.counts.mean())
    sides = {
        "vehicle_steps_per_cpu_s": lambda: workload() * vehicles,
        "torchdrivesim_vehicle_steps_per_cpu_s": theirs(vehicles, vehicles),
        "torchdrivesim_one_checked_vehicle_steps_per_cpu_s": theirs(vehicles, 1),
    }
    with one_thread():
        figures = interleaved(sides, repeats, time.process_time)
    return with_ratio(figures, "vs_torchdrivesim") | {"vehicles_in_a_scene": vehicles}


def _simulations(scenes: int, steps: int, seed: int) -> Callable[[int, int], Work]:
    """Makes TorchDriveSim's workloads, given the vehicles of a scene and how many are checked."""
    try:
        from torchdrivesim import kinematic, mesh, rendering, simulator
    except ModuleNotFoundError as error:
        # Its requirements would add a cloud service's client, and a second OpenCV.
        raise InputError(
            f"{error.name} is not installed: pip install --no-deps torchdrivesim==0.2.3 "
            "shapely imageio opencv-python-headless"
        ) from error

    def simulation(vehicles: int, checked: int) -> Work:
        shape, rng = (scenes, vehicles), torch.Generator().manual_seed(seed)
        most = torch.tensor([_SQUARE_M, _SQUARE_M, 2 * torch.pi, 2 * _SPEED_MPS])
        bicycle = kinematic.KinematicBicycle()
        bicycle.set_params(lr=torch.full(shape, _REAR_AXLE_M))
        bicycle.set_state(torch.rand(*shape, 4, generator=rng) * most)
        world = simulator.Simulator(
            mesh.BirdviewMesh.empty(batch_size=scenes),
            {"vehicle": bicycle},
            {"vehicle": torch.tensor(_SIZE_M).expand(*shape, 2)},
            {"vehicle": torch.ones(shape, dtype=torch.bool)},
            simulator.TorchDriveConfig(renderer=rendering.DummyRendererConfig()),
        )
        actions = {"vehicle": 0.02 * torch.randn(*shape, 2, generator=rng)}
        egos = simulator.NPCWrapper(world, {"vehicle": torch.arange(vehicles) >= checked})

        @torch.inference_mode()
        def work() -> int:
            for _ in range(steps):
                world.step(actions)
                egos.compute_collision()
            return steps * scenes * vehicles

        return work

    return simulation
