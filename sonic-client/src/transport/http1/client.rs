//! Requests to one server, and their replies.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::{BoxFuture, FutureExt};
use http::header::{ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_TYPE, HOST, USER_AGENT};
use http::response::Parts;
use http::{HeaderMap, HeaderValue, Request, Uri};
use http_body_util::{BodyExt, Full};
use hyper::body::{Body, Incoming};

use super::routes::{Call, infer_path, uri};
use super::sockets::{Link, Sockets, broken};
use super::{Dialect, JSON_LENGTH, refusal};
use crate::Compression;
use crate::buffer::BufferPool;
use crate::failure::Failure;
use crate::transport::credentials::Credentials;
use crate::transport::gather::Gathered;
use crate::transport::socket::Socket;
use crate::transport::{Answer, Chunks, Method, Payload};

const AGENT: &str = concat!("sonic/", env!("CARGO_PKG_VERSION"));
const JSON: &str = "application/json";
const BINARY: &str = "application/octet-stream";

/// How much of an error's body is read. MLServer may repeat the whole request there.
const LONGEST_ERROR: usize = 64 << 10;

pub(in crate::transport) struct Client {
    pub(in crate::transport) credentials: Credentials,
    sockets: Sockets,
}

/// A reply's head, and its body as it was sent.
struct Page(Parts, Bytes);

impl Client {
    /// Must be polled on the client's runtime, which then drives the sockets.
    pub(crate) async fn start(first: Socket, credentials: Credentials) -> Result<Self, Failure> {
        Ok(Self {
            sockets: Sockets::new(&credentials.endpoint, first).await?,
            credentials,
        })
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.sockets.are_lost()
    }

    pub(crate) async fn call<M: Method>(
        &self,
        request: &M,
        max_reply_bytes: usize,
    ) -> Result<M::Reply, Failure> {
        let Call { path, body } = request.route();
        let (uri, buffers) = (self.uri(&path)?, BufferPool::default());
        let headers = self.headers(body.is_some().then_some(JSON), Compression::None);
        let body = body.map(|json| Bytes::from(json.to_string()).into());
        let sent = self.request(uri.clone(), headers, body);
        let link = self.sockets.take().await?;
        let page = self.exchange(link, sent, max_reply_bytes, &buffers).await?;
        if M::says_no(page.0.status, &page.1) {
            return Ok(M::Reply::default());
        }
        let json = self.answer(page, &uri, max_reply_bytes, &buffers)?.message;
        M::read(&json).map_err(|problem| {
            Failure::bad_reply(format!("the reply to {} is malformed: {problem}", M::NAME))
        })
    }

    /// Where a model is called, and with which headers.
    pub(crate) fn infer_target(
        &self,
        model: &str,
        version: &str,
        dialect: Dialect,
    ) -> Result<(Uri, HeaderMap), Failure> {
        let content = if dialect.has_binary_tensors {
            BINARY
        } else {
            JSON
        };
        let headers = self.headers(Some(content), dialect.compression);
        Ok((self.uri(&infer_path(model, version))?, headers))
    }

    /// If this is dropped once the request has left, `on_abandon` gets the wait for its reply.
    pub(crate) async fn infer(
        self: &Arc<Self>,
        (uri, mut headers): (&Uri, HeaderMap),
        payload: Payload,
        max_reply_bytes: usize,
        buffers: &BufferPool,
        on_abandon: impl FnOnce(BoxFuture<'static, ()>),
    ) -> Result<Answer, Failure> {
        if let Some(length) = payload.json_length {
            headers.insert(JSON_LENGTH, length.into());
        }
        let request = self.request(uri.clone(), headers, Some(payload.body));
        let link = self.sockets.take().await?;
        let (client, own) = (Arc::clone(self), buffers.clone());
        let exchange = async move { client.exchange(link, request, max_reply_bytes, &own).await };
        let page = Departed(Some((exchange.boxed(), on_abandon)))
            .wait()
            .await?;
        self.answer(page, uri, max_reply_bytes, buffers)
    }

    fn uri(&self, path: &[&str]) -> Result<Uri, Failure> {
        uri(&self.credentials.endpoint.path, path)
    }

    fn headers(&self, content: Option<&'static str>, compression: Compression) -> HeaderMap {
        let mut headers = HeaderMap::new();
        headers.insert(HOST, self.credentials.endpoint.host_header());
        headers.insert(USER_AGENT, HeaderValue::from_static(AGENT));
        if let Some(content) = content {
            headers.insert(CONTENT_TYPE, HeaderValue::from_static(content));
        }
        if let Some(encoding) = compression.encoding() {
            headers.insert(CONTENT_ENCODING, HeaderValue::from_static(encoding));
            headers.insert(ACCEPT_ENCODING, HeaderValue::from_static(encoding));
        }
        headers
    }

    /// A POST if there is a `body`, and otherwise a GET.
    fn request(&self, uri: Uri, headers: HeaderMap, body: Option<Chunks>) -> Request<Full<Chunks>> {
        let verb = match body {
            Some(_) => http::Method::POST,
            None => http::Method::GET,
        };
        let mut request = Request::new(Full::new(body.unwrap_or_default()));
        (*request.method_mut(), *request.uri_mut()) = (verb, uri);
        *request.headers_mut() = headers;
        self.credentials.add_to(request.headers_mut());
        request
    }

    async fn exchange(
        &self,
        mut link: Link,
        request: Request<Full<Chunks>>,
        max_reply_bytes: usize,
        buffers: &BufferPool,
    ) -> Result<Page, Failure> {
        let sent = link.send(request).await;
        let (head, mut body) = sent.map_err(|why| self.sockets.note(why))?.into_parts();
        let is_success = head.status.is_success();
        let limit = if is_success {
            max_reply_bytes
        } else {
            LONGEST_ERROR
        };
        let declared = body.size_hint().lower();
        if is_success && declared > limit as u64 {
            return Err(Failure::reply_too_large(declared, limit));
        }
        let mut gathered = Gathered::default();
        match gather(&mut body, &mut gathered, limit, buffers).await {
            Ok(()) => self.sockets.put_back(link, &head),
            Err(failure) if is_success => return Err(self.sockets.note(failure)),
            // An error's status says enough without all of its text.
            Err(_) => {}
        }
        Ok(Page(head, gathered.finish()))
    }

    fn answer(
        &self,
        Page(head, body): Page,
        uri: &Uri,
        max_reply_bytes: usize,
        buffers: &BufferPool,
    ) -> Result<Answer, Failure> {
        let size = body.len();
        let expand = |limit| match head.headers.get(CONTENT_ENCODING) {
            Some(name) if name != "identity" => {
                Compression::expand(Compression::named(name), &body, limit, buffers)
            }
            _ => Ok(body.clone()),
        };
        if !head.status.is_success() {
            let text = expand(LONGEST_ERROR).unwrap_or_default();
            return Err(refusal::failure(&head, &text, uri, &self.credentials));
        }
        let length = |value: &HeaderValue| {
            let number = value.to_str().ok().and_then(|text| text.parse().ok());
            number.ok_or_else(|| Failure::bad_reply(format!("`{JSON_LENGTH}` is no number")))
        };
        Ok(Answer {
            json_length: head.headers.get(JSON_LENGTH).map(length).transpose()?,
            message: expand(max_reply_bytes)?,
            size,
        })
    }
}

async fn gather(
    body: &mut Incoming,
    gathered: &mut Gathered,
    limit: usize,
    buffers: &BufferPool,
) -> Result<(), Failure> {
    while let Some(frame) = body.frame().await {
        let piece = frame.map_err(broken)?.into_data();
        gathered.push(piece.unwrap_or_default(), buffers);
        if gathered.so_far().len() > limit {
            return Err(Failure::reply_too_large(
                format!("more than {limit}"),
                limit,
            ));
        }
    }
    Ok(())
}

type Exchange = BoxFuture<'static, Result<Page, Failure>>;

/// A request that has left. Closing its socket would cancel nothing and hide when the server is done,
/// so if this is dropped, the rest of the exchange is handed on.
struct Departed<F: FnOnce(BoxFuture<'static, ()>)>(Option<(Exchange, F)>);

impl<F: FnOnce(BoxFuture<'static, ()>)> Departed<F> {
    async fn wait(mut self) -> Result<Page, Failure> {
        let (exchange, _) = self.0.as_mut().expect("it is taken only at the end");
        let ended = exchange.await;
        self.0 = None;
        ended
    }
}

impl<F: FnOnce(BoxFuture<'static, ()>)> Drop for Departed<F> {
    fn drop(&mut self) {
        if let Some((exchange, on_abandon)) = self.0.take()
            && !std::thread::panicking()
        {
            on_abandon(exchange.map(drop).boxed());
        }
    }
}
