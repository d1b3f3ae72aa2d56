#!/usr/bin/env bash
#SBATCH --job-name=opbench
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=32
#SBATCH --time=01:00:00
#
# sbatch docker/generate.slurm obstacle --n 1e6 --out "$SCRATCH/obstacle.zarr"
#
# If the time limit ends the job, submit the same line again: it goes on where it stopped.
set -euo pipefail

# Rootless containers have a user namespace each, so ranks cannot share memory through /proc.
export UCX_POSIX_USE_PROC_LINK=n

# The environment's MPICH talks to Slurm through PMI-2. A rank that is killed must end the others,
# which would wait for it until the time limit.
srun --mpi=pmi2 --kill-on-bad-exit=1 \
    apptainer exec --bind "${SCRATCH:-$PWD}" "${OPBENCH_IMAGE:-opbench.sif}" \
    opbench generate "$@"
