"""A user's own Label Studio project gets its suggestions from `partialab serve`."""

import httpx
import pytest

from tests.serving.server import serving
from tests.studio_browser import annotator_at
from tests.studio_fixtures import call_api

CONFIG = """<View><Labels name="opinion" toName="review">
<Label value="Liked" predicted_values="positive"/><Label value="NEGATIVE"/>
</Labels><Text name="review" value="$body"/></View>"""
TEXT = "😍 the soup was great and the cake was awful."


def test_an_annotator_sees_and_submits_the_suggestions(plain_server, tmp_path):
    def connected(config):
        project = call_api(
            plain_server, "POST", "/api/projects", {"title": "own", "label_config": config}
        )
        backend = {"project": project["id"], "url": str(client.base_url), "title": "partialab"}
        backend |= {"auth_method": "BASIC_AUTH", "basic_auth_user": "any", "basic_auth_pass": "key"}
        call_api(plain_server, "POST", "/api/ml", backend)
        return project["id"]

    with serving(tmp_path, key="key") as client:
        with pytest.raises(httpx.HTTPStatusError, match="400"):
            connected(CONFIG.replace("positive", "x").replace("NEGATIVE", "y"))
        assert "No label of the config" in client.said.readline()
        project = connected(CONFIG)
        call_api(plain_server, "POST", f"/api/projects/{project}/import", [{"body": TEXT}])
        with annotator_at(plain_server.url, plain_server.email, plain_server.password) as person:
            person.open(f"{plain_server.url}/projects/{project}/data?labeling=1")
            assert person.marked() == ["soup", "cake"]
            person.submit()
    (task,) = call_api(plain_server, "GET", f"/api/projects/{project}/export?exportType=JSON")
    values = [each["value"] for each in task["annotations"][0]["result"]]
    assert [(TEXT[v["start"] : v["end"]], *v["labels"]) for v in values] == [
        ("soup", "Liked"),
        ("cake", "NEGATIVE"),
    ]
