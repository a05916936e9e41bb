"""Prints each field, enum value and method of a protocol on a line of its own.

Reads the FileDescriptorSet named by the argument, or else tritonclient's descriptors.
"""

import sys
from pathlib import Path

from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet
from tritonclient.grpc import model_config_pb2, service_pb2


def print_scope(scope, enums, messages):
    for enum in enums:
        for value in enum.value:
            print("value", scope, enum.name, value.name, value.number)
    for message in messages:
        name = f"{scope}.{message.name}"
        print("message", name, message.options.map_entry)
        for field in message.field:
            oneof = field.HasField("oneof_index") and message.oneof_decl[field.oneof_index].name
            facts = field.name, field.number, field.label, field.type, field.type_name, oneof
            print("field", name, *facts)
        print_scope(name, message.enum_type, message.nested_type)


if sys.argv[1:]:
    files = FileDescriptorSet.FromString(Path(sys.argv[1]).read_bytes()).file
else:
    modules = model_config_pb2, service_pb2
    files = [FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb) for module in modules]

for file in files:
    print_scope(file.package, file.enum_type, file.message_type)
    for service in file.service:
        for method in service.method:
            types = method.input_type, method.output_type
            streams = method.client_streaming, method.server_streaming
            print("method", file.package, service.name, method.name, *types, *streams)
