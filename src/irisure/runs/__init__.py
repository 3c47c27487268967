"""Resumable batches: run directories, checkpoints, tasks, executors and export."""
