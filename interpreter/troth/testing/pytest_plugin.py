"""Collects `*.test.yaml`. Every pytest run loads this file, so the rest of troth is imported only on demand."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from .cases import Case


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.File | None:
    wanted = file_path.name.lower().endswith((".test.yaml", ".test.yml"))
    return _CaseFile.from_parent(parent, path=file_path) if wanted else None


class _CaseFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        from ..ir.errors import TrothError
        from .cases import read_cases

        try:
            cases = read_cases(str(self.path))
        except TrothError as fault:
            raise self.CollectError(str(fault)) from None
        return (_CaseItem.from_parent(self, name=case.name, case=case) for case in cases)


class _CaseItem(pytest.Item):
    def __init__(self, *, name: str, parent: pytest.Collector, case: "Case") -> None:
        super().__init__(name, parent)
        self._case = case

    def runtest(self) -> None:
        import asyncio

        if failures := asyncio.run(self._failures()):
            pytest.fail("\n".join(failures), pytrace=False)

    async def _failures(self) -> list[str]:
        from ..engine.engine import open_engine
        from ..ir.errors import TrothError
        from ..linker.project import find_project
        from .cases import try_case

        try:
            async with open_engine(find_project(), alone=True) as engine:
                return list(map(str, (await try_case(engine, self._case)).failures))
        except TrothError as fault:
            return [str(fault)]

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, self._case.written.span.line - 1, self.name
