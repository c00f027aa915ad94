//! The engine's calls, as Compute methods.

use std::time::Instant;

use http::Method;
use plimsoll_engine::{Cloud, PartChange};
use serde_json::Value;
use tokio_util::sync::CancellationToken;
use url::Url;
use uuid::Uuid;

use super::queue::Ticket;
use super::transport::{Request, pause};
use super::{Compute, Error, ErrorKind, Failure, Priority, Unfinished};
use crate::body::{Common, Described, path};
use crate::description::{MemberCall, Members};
use crate::kinds::Instance;
use crate::operation::Operation;
use crate::signature::Signature;
use crate::{Call, Id, Mark, Scope};

/// About 13 seconds in all.
const ATTEMPTS_WHILE_NOT_READY: u32 = 8;
const PARTS_PER_CALL: usize = 500;

/// Carries out one plan.
pub struct Writer<'a> {
    compute: &'a Compute,
    unfinished: &'a Unfinished,
    signature: Option<Signature>,
    abandoned: CancellationToken,
    priority: Option<Priority>,
    /// The resources that other passes may be writing in the same way.
    shared: Vec<Id>,
}

impl Cloud<Id> for Writer<'_> {
    type Error = Error;

    async fn create(&self, id: &Id, body: Value) -> Result<Value, Error> {
        self.jointly(id, "create", Box::pin(self.insert(id, body))).await
    }

    async fn update(&self, id: &Id, call: Call, fields: Value, current: &Value) -> Result<Value, Error> {
        let (method, url) = match call {
            Call::Patch | Call::PatchOnly(_) => (Method::PATCH, self.compute.url(&id.segments())),
            Call::Method { name, .. } => (Method::POST, self.compute.method_url(id, name)),
        };
        let body = call.request(fields, current);
        let update = async {
            let written = self.write(id, method, &call.to_string(), url, Some(&body)).await;
            written.map_err(|failure| failure.during(format!("update {id}")))?;
            self.read_back(id).await
        };
        self.jointly(id, "update", Box::pin(update)).await
    }

    async fn delete(&self, id: &Id) -> Result<(), Error> {
        let delete = async {
            match self.write(id, Method::DELETE, "delete", self.compute.url(&id.segments()), None).await {
                Err(failure) if failure.kind != ErrorKind::NotFound => Err(failure.during(format!("delete {id}"))),
                _ => Ok(Value::Null),
            }
        };
        self.jointly(id, "delete", Box::pin(delete)).await.map(drop)
    }

    async fn change_parts(&self, group: &Id, change: PartChange, parts: &[Id]) -> Result<(), Error> {
        let no_group = || Failure::new(ErrorKind::Invalid, "it is not a group").during(format!("change {group}"));
        let Members { add, remove, request } = group.kind.members().ok_or_else(no_group)?;
        let MemberCall { method, attempt } = if change == PartChange::Add { add } else { remove };
        for batch in parts.chunks(PARTS_PER_CALL) {
            let body = request(batch.iter().filter_map(Id::member_instance).map(|vm| vm.link()).collect());
            let written =
                self.write(group, Method::POST, method, self.compute.method_url(group, method), Some(&body)).await;
            written.map_err(|failure| failure.during(format!("{attempt} {group}")))?;
        }
        Ok(())
    }

    async fn settle(&self, id: &Id) -> Result<Option<Value>, Error> {
        for operation in self.unfinished.0.get(id).into_iter().flatten() {
            self.unless_abandoned(self.compute.wait(operation.clone()))
                .await
                .flatten()
                .map_err(|failure| failure.during(format!("wait for {id}")))?;
        }
        self.compute.get(id).await
    }
}

impl<'a> Writer<'a> {
    pub fn new(compute: &'a Compute, unfinished: &'a Unfinished) -> Self {
        Self {
            compute,
            unfinished,
            signature: None,
            abandoned: CancellationToken::new(),
            priority: None,
            shared: Vec::new(),
        }
    }

    /// For an owner whose resources' names follow from its spec, which may change while an insert runs.
    pub fn signed_by(self, mark: &Mark) -> Self {
        Self { signature: Some(Signature::of(mark)), ..self }
    }

    /// Gives its writes a place in the order in which throttled ones are sent again.
    pub fn with_priority(self, priority: Priority) -> Self {
        Self { priority: Some(priority), ..self }
    }

    /// Makes each write to one of `shared` together with the other passes that need it.
    pub fn sharing(self, shared: impl IntoIterator<Item = Id>) -> Self {
        Self { shared: shared.into_iter().collect(), ..self }
    }

    /// Stops waiting for operations; the next pass finds them unfinished. A request on its way is never cut off,
    /// since its operation might then start after that pass has looked.
    pub fn abandon(&self) {
        self.abandoned.cancel();
    }

    async fn jointly(
        &self,
        id: &Id,
        verb: &'static str,
        write: impl Future<Output = Result<Value, Error>>,
    ) -> Result<Value, Error> {
        if !self.shared.contains(id) {
            return write.await;
        }
        self.compute.limits.joint_writes.once(id, verb, &self.abandoned, write).await
    }

    async fn insert(&self, id: &Id, mut body: Value) -> Result<Value, Error> {
        // Another pass may have made it since this one looked.
        if self.shared.contains(id)
            && let Some(found) = self.settle(id).await?.filter(|found| found.description() == body.description())
        {
            return Ok(found);
        }
        body[const { path::<Common>("name") }] = id.name.as_str().into();
        // A null label asks for a removal, and there is nothing to remove yet.
        if let Some(labels) = body.get_mut(const { path::<Instance>("labels") }).and_then(Value::as_object_mut) {
            labels.retain(|_, value| !value.is_null());
        }
        let url = self.compute.url(&id.collection_segments());
        let written = self.write(id, Method::POST, "insert", url, Some(&body)).await;
        written.map_err(|failure| {
            failure.without(id.kind.secrets(&body).iter().map(String::as_str)).during(format!("create {id}"))
        })?;
        if id.kind.is_read_back() { self.read_back(id).await } else { Ok(body) }
    }

    async fn unless_abandoned<T>(&self, wait: impl Future<Output = T>) -> Result<T, Failure> {
        self.abandoned.run_until_cancelled(wait).await.ok_or_else(Failure::abandoned)
    }

    /// Sends a write and waits for its operation.
    async fn write(&self, id: &Id, method: Method, verb: &str, url: Url, body: Option<&Value>) -> Result<(), Failure> {
        let mut attempt = 1;
        loop {
            let ticket = self.priority.map(|priority| Ticket::new(self.compute.limits.queue(id), priority));
            let request = Request::new(method.clone(), id.kind.collection(), verb, url.clone());
            let mut request = Request { body, ticket: ticket.as_ref(), ..request };
            // The id makes a resend after a lost reply harmless. It is new for each attempt, since a replay would
            // return the failed operation. Global setLabels calls do not take one; their fingerprint does that job.
            if !(id.scope == Scope::Global && verb == "setLabels") {
                let request_id = self.signature.map_or_else(Uuid::new_v4, Signature::new_request_id);
                request = request.with_query("requestId", &request_id.to_string());
            }
            let result = self.operate(&request).await;
            drop(ticket);
            match result {
                Err(failure) if failure.kind == ErrorKind::NotReady && attempt < ATTEMPTS_WHILE_NOT_READY => {
                    self.unless_abandoned(pause(attempt)).await?;
                }
                result => return result,
            }
            attempt += 1;
        }
    }

    async fn operate(&self, request: &Request<'_>) -> Result<(), Failure> {
        let started = Instant::now();
        let operation = Operation::from_json(
            &self.compute.send_unless(&self.abandoned, request).await.map_err(Failure::of_the_write)?,
        );
        request.ticket.inspect(|ticket| ticket.admit());
        let operation = self.unless_abandoned(self.compute.wait(operation)).await??;
        self.compute.meter().operation(&request.name, started.elapsed());
        let failure = Failure::from_operation(&operation).map(|failure| self.compute.attribute(failure, &request.url));
        failure.map(Failure::of_the_write).map_or(Ok(()), Err)
    }

    async fn read_back(&self, id: &Id) -> Result<Value, Error> {
        let vanished =
            || Failure::new(ErrorKind::Stale, "it vanished after it was written").during(format!("read {id}"));
        self.compute.get(id).await?.ok_or_else(vanished)
    }
}
