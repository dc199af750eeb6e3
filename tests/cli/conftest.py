import pytest

from crowdwise.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command in-process in an empty folder, checks its status and returns what it printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("crowdwise.experiments.runs.cpu_count", lambda: 1)

    def run(command, status=0):
        with pytest.raises(SystemExit) as exit:
            main(command.split())
        printed = capsys.readouterr()
        assert exit.value.code == status, printed.err
        return printed

    return run
