"""Stands in for cmsRun: `cms_run.py PROGRAM SRC CONFIGURATION [ARGUMENTS]`.

PROGRAM has the modules, and SRC the packages. This runs the configuration, gives the program its
events, and carries its tensors to the server. It prints a line of JSON for each event.
"""

import json
import math
import re
import runpy
import subprocess
import sys
from array import array
from pathlib import Path
from types import ModuleType

import cms_config
import grpc
from google.protobuf import text_format
from tritonclient.grpc import model_config_pb2, service_pb2, service_pb2_grpc


def groups(fields, size):
    return [fields[start : start + size] for start in range(0, len(fields), size)]


def add_module(name, **attributes):
    module = sys.modules.setdefault(name, ModuleType(name))
    vars(module).update(attributes)


class Job:
    """The program calls the public methods, with bytes."""

    def __init__(self, src, arguments):
        self.src, self.arguments = src, arguments
        self.packages = [".".join(path.parts[-2:]) for path in src.glob("*/*")]
        for package in [*self.packages, "FWCore.ParameterSet"]:
            add_module(package.split(".")[0], __path__=[])
            add_module(package, __path__=[str(src / package.replace(".", "/") / "python")])
        sys.modules["FWCore.ParameterSet.Config"] = cms_config
        add_module("FWCore", ParameterSet=sys.modules["FWCore.ParameterSet"])

    def describe(self, kind, *fields):
        kind = kind.decode()
        label = re.sub("^[A-Z]+(?=[A-Z])|^[A-Z]", lambda start: start[0].lower(), kind)
        module = cms_config.Module.described(kind, groups([f.decode() for f in fields], 3))
        for package in self.packages:
            add_module(f"{package}.{label}_cfi", **{label: module})

    def configure(self):
        sys.argv = self.arguments
        self.process = runpy.run_path(self.arguments[0])["process"]
        self.events = self._events(self.process.source)
        module = self.process.path
        fields = [module.kind]
        for name in module.types:
            value = module.values[name]
            values = value if isinstance(value, list) else [value]
            fields += [name, len(values), *values]
        return fields

    def connect(self):
        values = self.process.path.values
        self.model = values["Client.modelName"], values["Client.modelVersion"]
        local = (self.src / values["Client.modelConfigPath"]).read_text()
        limit = text_format.Parse(local, model_config_pb2.ModelConfig()).max_batch_size
        self.batch_axes = int(limit > 0)

        (server,) = self.process.TritonService.servers
        channel = grpc.insecure_channel(
            f"{server.address}:{server.port}", [("grpc.enable_http_proxy", 0)]
        )
        self.server = service_pb2_grpc.GRPCInferenceServiceStub(channel)
        index = self.server.RepositoryIndex(service_pb2.RepositoryIndexRequest())
        name, version = self.model
        assert name in [model.name for model in index.models], f"no server lists {name}"
        request = service_pb2.ModelMetadataRequest(name=name, version=version)
        metadata = self.server.ModelMetadata(request)

        wanted = values["Client.outputs"]
        self.outputs = [t for t in metadata.outputs if t.name in wanted or not wanted]
        fields = [limit]
        for side, tensors in ("input", metadata.inputs), ("output", self.outputs):
            for tensor in tensors:
                fields += [side, tensor.name, tensor.datatype, self._dims(tensor)]
        return fields

    def begin_event(self):
        self.report = {"requests": [], "products": {}, "log": []}
        return next(self.events, [])

    def infer(self, rows, *fields):
        name, version = self.model
        request = service_pb2.ModelInferRequest(model_name=name, model_version=version)
        for name, datatype, dims, contents in groups(fields, 4):
            shape = [int(rows)] * self.batch_axes + array("q", dims).tolist()
            request.inputs.add(name=name, datatype=datatype, shape=shape)
            request.raw_input_contents.append(contents)
        for output in self.outputs:
            request.outputs.add(name=output.name)
        self.report["requests"].append({t.name: list(t.shape) for t in request.inputs})

        reply = self.server.ModelInfer(request)
        fields = []
        for tensor, contents in zip(reply.outputs, reply.raw_output_contents, strict=True):
            fields += [tensor.name, self._dims(tensor), contents]
        return fields

    def put(self, instance, numbers):
        numbers = [x if math.isfinite(x) else None for x in array("d", numbers)]
        self.report["products"][instance.decode()] = numbers

    def log(self, text):
        self.report["log"].append(text.decode())

    def end_event(self, outcome):
        print(json.dumps(self.report | {"outcome": outcome.decode()}), flush=True)

    def _dims(self, tensor):
        return array("q", tensor.shape[self.batch_axes :]).tobytes()

    def _events(self, source):
        """Beside `EmptySource` there is `JsonSource`, whose lines each have a list of records."""
        if source.kind == "EmptySource":
            lines = [[]] * self.process.maxEvents.input
        else:
            lines = [json.loads(line) for line in Path(source.file).read_text().splitlines()]
        for number, records in enumerate(lines, 1):
            fields = [number]
            for record in records:
                fields.append(len(record))
                for name, value in record.items():
                    values = value if isinstance(value, list) else [value]
                    floats = array("f", [math.nan if x is None else x for x in values])
                    fields += [name, floats.tobytes()]
            yield fields


def main(program, src, *arguments):
    job = Job(Path(src), list(arguments))
    with subprocess.Popen([program], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        while count := child.stdout.readline():
            read = (child.stdout.read(int(child.stdout.readline())) for _ in range(int(count)))
            method, *fields = read
            reply = getattr(job, method.decode())(*fields) or []
            reply = [f if isinstance(f, bytes) else str(f).encode() for f in reply]
            child.stdin.write(b"%d\n" % len(reply))
            child.stdin.writelines(b"%d\n%b" % (len(field), field) for field in reply)
            child.stdin.flush()
    return int(child.returncode != 0)


if __name__ == "__main__":
    sys.dont_write_bytecode = True
    sys.exit(main(*sys.argv[1:]))
