"""The `jobs` argument that the public functions share."""

from irisure.runs.executor import ExecutorConfig, get_core_count


def create_executor_config(jobs: int | None) -> ExecutorConfig:
    """One job runs in the calling process, and None means all cores."""
    jobs = get_core_count() if jobs is None else jobs
    return ExecutorConfig(cores=0 if jobs == 1 else jobs, is_library_call=True)
