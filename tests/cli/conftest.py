import pytest
from joblib import parallel_config

from crowdwise.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command in-process in an empty folder, checks its status and returns what it printed."""
    monkeypatch.chdir(tmp_path)

    def run(command, status=0):
        with pytest.raises(SystemExit) as exit, parallel_config("sequential"):
            main(command.split())
        printed = capsys.readouterr()
        assert exit.value.code == status, printed.err
        return printed

    return run
