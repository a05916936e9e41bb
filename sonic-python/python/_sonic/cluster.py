"""`--dask`: runs the tasks that a job has made of its files, and brings back what they log."""

from __future__ import annotations

import logging
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from . import errors
from .producer import Producer


class _Task:
    """Dask logs a task's arguments as text, and this one may have a URL with a token."""

    def __init__(self, producer: type[Producer], args: list[str], text: str) -> None:
        self.producer, self.args, self.folder, self.text = producer, args, Path.cwd(), text

    def run(self) -> tuple[str, list[str]]:
        """Runs on a worker, and gives the job's answer and its warnings."""
        warnings = _Warnings()
        errors.logger.addHandler(warnings)
        try:
            answer = self.producer._native.run_task(self.args, self.folder, self.text)
        finally:
            errors.logger.removeHandler(warnings)
        return answer, warnings.messages


class _Warnings(logging.Handler):
    """Those of this thread. Each of a worker's other threads has a task of its own."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.thread = threading.get_ident()
        self.messages: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self.thread:
            self.messages.append(record.getMessage())


class Cluster:
    """The job's way to its workers. Dask gives a lost worker's tasks to another."""

    def __init__(self, producer: type[Producer], args: list[str]) -> None:
        self.producer, self.args = producer, args
        self.client: Any = None

    def run(self, address: str, texts: list[str]) -> Iterator[tuple[int, bool, str, list[str]]]:
        """As each task ends: its position, whether it ran, its answer or error, its warnings."""
        try:
            import distributed
        except ImportError:
            raise errors.Error("--dask needs the package `distributed`") from None

        self.client = self.client or distributed.Client(address)
        tasks = [_Task(self.producer, self.args, text) for text in texts]
        futures = self.client.map(_Task.run, tasks, pure=False)
        positions = {future: position for position, future in enumerate(futures)}
        for future in distributed.as_completed(futures):
            try:
                has_run, (answer, warnings) = True, future.result()
            except Exception as error:
                has_run, answer, warnings = False, str(error), []
            yield positions[future], has_run, answer, warnings
            # Otherwise Dask would run it again if its worker were lost.
            future.release()

    def close(self) -> None:
        if self.client:
            self.client.close()
