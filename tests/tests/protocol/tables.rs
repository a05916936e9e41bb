//! Writes a file's descriptors as the statics of `sonic_proto::schema`.

use std::fmt::{Result, Write};

use heck::ToShoutySnakeCase;
use prost_types::field_descriptor_proto::{Label, Type};
use prost_types::{DescriptorProto, EnumDescriptorProto, FileDescriptorProto};

pub(crate) fn generate(file: &FileDescriptorProto) -> String {
    let mut out = format!(
        "// @generated from {} by `cargo test --test protocol`.\n\n\
         use super::{{Enum, Field, Kind, Message}};\n",
        file.name()
    );
    write_scope(&mut out, "", &file.enum_type, &file.message_type).unwrap();
    out
}

fn write_scope(
    out: &mut String,
    scope: &str,
    enums: &[EnumDescriptorProto],
    messages: &[DescriptorProto],
) -> Result {
    for item in enums {
        open_static(out, "Enum", &format!("{scope}{}", item.name()), "values")?;
        for value in &item.value {
            writeln!(out, "        ({:?}, {}),", value.name(), value.number())?;
        }
        writeln!(out, "    ],\n}};")?;
    }
    for message in messages {
        let name = format!("{scope}{}", message.name());
        open_static(out, "Message", &name, "fields")?;
        write_fields(out, message)?;
        writeln!(out, "    ],\n}};")?;
        let scope = format!("{name}.");
        write_scope(out, &scope, &message.enum_type, &message.nested_type)?;
    }
    Ok(())
}

fn open_static(out: &mut String, kind: &str, name: &str, list: &str) -> Result {
    writeln!(out)?;
    if matches!(name, "ModelConfig" | "DataType") {
        write!(out, "/// The schema of `{name}`.\npub ")?;
    }
    writeln!(out, "static {}: {kind} = {kind} {{", static_name(name))?;
    writeln!(out, "    name: {name:?},\n    {list}: &[")
}

fn write_fields(out: &mut String, message: &DescriptorProto) -> Result {
    for field in &message.field {
        let kind = match field.r#type() {
            kind @ (Type::Enum | Type::Message) => {
                format!("{kind:?}(&{})", static_name(field.type_name()))
            }
            scalar => format!("{scalar:?}"),
        };
        let oneof = field
            .oneof_index
            .map(|index| message.oneof_decl[usize::try_from(index).unwrap()].name());
        writeln!(
            out,
            "        Field {{ name: {:?}, number: {}, kind: Kind::{kind}, repeated: {}, oneof: {oneof:?} }},",
            field.name(),
            field.number(),
            field.label() == Label::Repeated,
        )?;
    }
    Ok(())
}

fn static_name(name: &str) -> String {
    name.trim_start_matches(".inference.")
        .to_shouty_snake_case()
}
