#!/bin/bash
# sbatch driver.sbatch STUDY OUT CLUSTER_FILE
#
# Runs the driver as a small job of its own, for sites that allow no long process on a login node.
# Submit it from an environment in which `cogvox` is on the PATH, and again to resume.
#SBATCH --job-name=cogvox-driver
#SBATCH --cpus-per-task=2
#SBATCH --mem=8G
#SBATCH --time=24:00:00

exec cogvox run "$1" --out "$2" --cluster "$3"
