"""The real server: a change of model, killed midway."""

import threading

from config.launcher.processes import wait_until
from tests.benchmarks.stack import Brain
from tests.support.embeddings import EmbeddingEndpoint
from tests.support.server import PATIENCE_SECONDS, RunningServer

NOTES = [f"Note {number}" for number in range(200)]


def test_reembedding_resumes_after_a_kill_and_holds_up_nothing(tmp_path):
    reached, released = threading.Event(), threading.Event()

    def hang_at_the_second_batch(texts):
        if "Note 130" in texts:
            reached.set()
            released.wait(PATIENCE_SECONDS)

    with EmbeddingEndpoint() as endpoint:
        env = {"RECOLLECT_EMBEDDING_URL": endpoint.url, "RECOLLECT_EMBEDDING_MODEL": "first"}
        with RunningServer(tmp_path / "home", env=env) as server:
            brain = Brain(server, "shop")

            def is_ready():
                return brain("index.status")["state"] == "ready"

            def import_notes(notes):
                return brain("source.import", title="Notes", turns=[{"text": n} for n in notes])

            import_notes(NOTES[:131])
            in_the_hanging_batch = import_notes(["Doomed"])
            import_notes(NOTES[131:])
            assert wait_until(is_ready, PATIENCE_SECONDS), server.output
            server.stop()

            endpoint.before, endpoint.embedded = hang_at_the_second_batch, []
            server.env["RECOLLECT_EMBEDDING_MODEL"] = "second"
            server.start()
            assert reached.wait(PATIENCE_SECONDS), server.output
            assert brain("index.status")["done"] == 64
            assert brain("source.erase", id=in_the_hanging_batch["id"])["passages"] == 1
            brain("memory.contribute", text="Refunds take five days.")
            assert brain("memory.recall", query="refunds", channels=["keyword"])["items"]
            server.process.kill()
            server.process.wait()
            released.set()

            server.start()
            assert wait_until(is_ready, PATIENCE_SECONDS), server.output
            status = brain("index.status")
            assert (status["model"], status["done"], status["refused"]) == ("second", 201, 0)
            assert endpoint.embedded.count("Note 199") == 1
            assert brain("memory.recall", query="Note 7", channels=["semantic"])["items"]
