"""Takes a workspace from creation to outputs with pytfe, and prints the outputs as JSON."""

import json
import sys
import time

from pytfe import TFEClient, TFEConfig, models

organization, directory = sys.argv[1:]
client = TFEClient(TFEConfig.from_env())


def wait_for(run_id, wanted):
    deadline = time.monotonic() + 120
    while (status := client.runs.read(run_id).status.value) != wanted:
        assert status != "errored" and time.monotonic() < deadline, f"the run is {status}, not {wanted}"
        time.sleep(0.05)


workspace = client.workspaces.create(organization, models.WorkspaceCreateOptions(name="from-python"))
client.variables.create(workspace.id, models.VariableCreateOptions(key="name", value="Python", category="terraform"))
configuration = client.configuration_versions.create(
    workspace.id, models.ConfigurationVersionCreateOptions(auto_queue_runs=False)
)
client.configuration_versions.upload(configuration.upload_url, directory)
run = client.runs.create(models.RunCreateOptions(workspace=models.Workspace(id=workspace.id)))
wait_for(run.id, "planned")
client.runs.apply(run.id, models.RunApplyOptions(comment="Looks right"))
wait_for(run.id, "applied")

assert [one.id for one in client.runs.list(workspace.id)] == [run.id]
assert [one.name for one in client.workspaces.list(organization)] == [workspace.name]
assert client.state_versions.read_current(workspace.id).serial == 1
print(json.dumps({output.name: output.value for output in client.state_version_outputs.read_current(workspace.id)}))
