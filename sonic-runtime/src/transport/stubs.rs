//! tonic's generated client over our connection, for the calls that are not inference.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http_body::Frame;
use http_body_util::BodyExt;
use sonic_proto::inference::grpc_inference_service_client::GrpcInferenceServiceClient;
use tonic::Status;

use super::Connection;
use super::infer::{check_http_status, without_details};
use crate::failure::BROKEN;

/// Room for the index of a very large repository.
const LARGEST_REPLY: usize = 64 << 20;

impl Connection {
    pub(crate) fn stubs(self: &Arc<Self>) -> GrpcInferenceServiceClient<Channel> {
        let mut origin = self.infer_uri.clone().into_parts();
        origin.path_and_query = Some(http::uri::PathAndQuery::from_static("/"));
        let origin = http::Uri::from_parts(origin).expect("the parts come from a valid URI");
        GrpcInferenceServiceClient::with_origin(Channel(Arc::clone(self)), origin)
            .max_decoding_message_size(LARGEST_REPLY)
    }
}

pub(crate) struct Channel(Arc<Connection>);

/// Keeps the error as the source, which is what marks a status as the transport's.
fn broken(error: h2::Error) -> Status {
    let mut status = Status::unavailable(BROKEN);
    status.set_source(Arc::new(error));
    status
}

impl tower_service::Service<http::Request<tonic::body::Body>> for Channel {
    type Response = http::Response<ReplyBody>;
    type Error = Status;
    type Future = BoxFuture<'static, Result<Self::Response, Status>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Status>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: http::Request<tonic::body::Body>) -> Self::Future {
        let connection = Arc::clone(&self.0);
        Box::pin(async move {
            let (head, body) = request.into_parts();
            let body = body.collect().await?.to_bytes();
            let head = http::Request::from_parts(head, ());
            let response = connection.send(head, body.into()).await.map_err(broken)?;
            let response = response.await.map_err(broken)?;
            check_http_status(&response)?;
            let (mut head, body) = response.into_parts();
            head.headers = without_details(head.headers);
            Ok(http::Response::from_parts(head, ReplyBody(body)))
        })
    }
}

pub(crate) struct ReplyBody(h2::RecvStream);

impl http_body::Body for ReplyBody {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        let stream = &mut self.0;
        let frame = match ready!(stream.poll_data(context)) {
            Some(data) => Some(data.map(|data| {
                _ = stream.flow_control().release_capacity(data.len());
                Frame::data(data)
            })),
            None => ready!(stream.poll_trailers(context))
                .transpose()
                .map(|t| t.map(without_details).map(Frame::trailers)),
        };
        Poll::Ready(frame.map(|frame| frame.map_err(broken)))
    }
}
