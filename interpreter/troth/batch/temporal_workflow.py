"""One row as a workflow. Its history holds the row's journal, as signals, so any worker can take it over."""

from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy

from .temporal import ACTIVITY, SIGNAL, WORKFLOW


@workflow.defn(name=WORKFLOW, sandboxed=False)
class RowWorkflow:
    @workflow.run
    async def run(self, order: str) -> object:
        # A run that ends, however badly, is the activity's result. Only a lost worker is retried.
        return await workflow.execute_activity(
            ACTIVITY,
            order,
            start_to_close_timeout=timedelta(days=7),
            heartbeat_timeout=timedelta(seconds=10),
            retry_policy=RetryPolicy(maximum_attempts=20, maximum_interval=timedelta(seconds=10)),
        )

    @workflow.signal(name=SIGNAL)
    def journal(self, attempt: int, offset: int, data: str) -> None:
        """Being in the history is all that a piece of the journal needs."""
