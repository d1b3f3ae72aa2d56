"""What a parallel launcher has told this process, without touching MPI."""

import os

# The variables for a job's size and a process's rank. Under Slurm, mpiexec's come first.
LAUNCHERS = {
    "OMPI_COMM_WORLD_SIZE": "OMPI_COMM_WORLD_RANK",
    "PMI_SIZE": "PMI_RANK",
    "SLURM_STEP_NUM_TASKS": "SLURM_PROCID",
}


def launched() -> tuple[int, int]:
    """This process's rank, and its job's size."""
    for size, rank in LAUNCHERS.items():
        if size in os.environ:
            return int(os.environ.get(rank, 0)), int(os.environ[size])
    return 0, 1


def is_first() -> bool:
    """Whether this process speaks for its job."""
    return launched()[0] == 0


def raised_on_all_ranks(error: BaseException) -> BaseException:
    """Mark an error that every rank of the job raises, so that only the first reports it."""
    vars(error)["on_all_ranks"] = True
    return error


def is_echo(error: BaseException) -> bool:
    """Whether another rank reports this error."""
    return "on_all_ranks" in vars(error) and not is_first()
