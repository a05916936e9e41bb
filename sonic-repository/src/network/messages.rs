//! The small messages of `onnx.proto`, with the fields that are read.

use prost::Message;

#[derive(Message)]
pub(super) struct KeyValue {
    #[prost(string, tag = "1")]
    pub key: String,
    #[prost(string, tag = "2")]
    pub value: String,
}

#[derive(Message)]
pub(super) struct ValueInfo {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(message, optional, tag = "2")]
    pub r#type: Option<Type>,
}

#[derive(Message)]
pub(super) struct Type {
    #[prost(message, optional, tag = "1")]
    pub tensor: Option<DeclaredTensor>,
    #[prost(message, optional, tag = "4")]
    pub sequence: Option<()>,
    #[prost(message, optional, tag = "5")]
    pub map: Option<()>,
    #[prost(message, optional, tag = "8")]
    pub sparse: Option<()>,
    #[prost(message, optional, tag = "9")]
    pub optional: Option<()>,
}

#[derive(Message)]
pub(super) struct DeclaredTensor {
    #[prost(int32, tag = "1")]
    pub elem_type: i32,
    #[prost(message, optional, tag = "2")]
    pub shape: Option<Shape>,
}

#[derive(Message)]
pub(super) struct Shape {
    #[prost(message, repeated, tag = "1")]
    pub dim: Vec<Dimension>,
}

#[derive(Message)]
pub(super) struct Dimension {
    #[prost(int64, optional, tag = "1")]
    pub value: Option<i64>,
    #[prost(string, tag = "2")]
    pub param: String,
}
