import contextlib
import io
import sys
import warnings
from types import SimpleNamespace

import pytest

from cogmap.__main__ import main


@pytest.fixture(scope="session")
def command():
    """Run `cogmap ARGS...` in this process, which spares each test the imports."""

    def run(*arguments):
        out, err = io.StringIO(), io.StringIO()
        with (
            pytest.MonkeyPatch.context() as patch,
            warnings.catch_warnings(),
            contextlib.redirect_stdout(out),
            contextlib.redirect_stderr(err),
            pytest.raises(SystemExit) as stop,
        ):
            patch.setattr(sys, "argv", ["cogmap", *map(str, arguments)])
            main()
        code = stop.value.code
        status, error = (1, code) if isinstance(code, str) else (code or 0, "")
        return SimpleNamespace(status=status, out=out.getvalue(), err=err.getvalue() + error)

    return run
