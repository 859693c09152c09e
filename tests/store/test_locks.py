import threading

from partialab import Project
from partialab.progress import Progress


def test_two_folders_that_name_one_database_take_turns(database_url, tmp_path):
    waiting = threading.Event()

    class Waiting(Progress):
        def note(self, message):
            waiting.set()

    first = Project.create(tmp_path / "first", types=["a"], db=database_url)
    second = Project.create(tmp_path / "second", db=database_url, progress=Waiting())
    thread = threading.Thread(target=second.add_types, args=(["c"],))
    with first._space.exclusive():
        thread.start()
        assert waiting.wait(timeout=120)
        first.add_types(["b"])
        assert second.schema.pairs() == []
    thread.join()
    assert second.schema.pairs() == [("label", "c")]
