//! The engine's calls, as Compute methods.

use std::time::Instant;

use http::Method;
use plimsoll_engine::{Cloud, PartChange};
use serde_json::Value;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::queue::Ticket;
use super::transport::{Request, pause};
use super::{Compute, Error, ErrorKind, Failure, Priority, Unfinished};
use crate::body::{Common, Described, path};
use crate::description::{MemberCall, Members};
use crate::kinds::Instance;
use crate::operation::Operation;
use crate::signature::Signature;
use crate::{Call, Id, Kind, Mark, Scope};

/// About 13 seconds in all.
const ATTEMPTS_WHILE_NOT_READY: u32 = 8;
const PARTS_PER_CALL: usize = 500;

/// Carries out one plan.
pub struct Writer<'a> {
    pub(super) compute: &'a Compute,
    unfinished: &'a Unfinished,
    pub(super) signature: Option<Signature>,
    abandoned: CancellationToken,
    priority: Option<Priority>,
    /// The resources that other passes may be writing in the same way.
    shared: Vec<Id>,
}

impl Cloud<Id> for Writer<'_> {
    type Error = Error;

    async fn create(&self, id: &Id, body: Value) -> Result<Value, Error> {
        if id.kind == Kind::DnsRecords {
            return Box::pin(self.write_records(id, &Value::Null, &body)).await;
        }
        let request = self.insert_request(id, body);
        self.jointly(id, "create", Box::pin(self.insert(id, &request))).await
    }

    async fn update(&self, id: &Id, call: Call, fields: Value, current: &Value) -> Result<Value, Error> {
        let request = match call {
            _ if id.kind == Kind::DnsRecords => return Box::pin(self.write_records(id, current, &fields)).await,
            Call::Rules => return Box::pin(self.write_rules(id, current, &fields)).await,
            Call::Patch | Call::PatchOnly(_) => {
                self.request(id, Method::PATCH, &call.to_string()).with_body(&call.request(fields, current))
            }
            Call::Method { name, .. } => self.compute.method(id, name).with_body(&call.request(fields, current)),
        };
        let update = async {
            self.write(id, &request).await.map_err(|failure| failure.during(format!("update {id}")))?;
            self.read_back(id).await
        };
        self.jointly(id, "update", Box::pin(update)).await
    }

    async fn delete(&self, id: &Id) -> Result<(), Error> {
        if id.kind == Kind::DnsRecords {
            return Box::pin(self.delete_records(id)).await;
        }
        let delete = async {
            match self.write(id, &self.request(id, Method::DELETE, "delete")).await {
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
            let written = Box::pin(self.write(group, &self.compute.method(group, method).with_body(&body))).await;
            written.map_err(|failure| failure.during(format!("{attempt} {group}")))?;
        }
        Ok(())
    }

    async fn settle(&self, id: &Id) -> Result<Option<Value>, Error> {
        for operation in self.unfinished.0.get(id).into_iter().flatten() {
            self.unless_abandoned(Box::pin(self.compute.wait(operation.clone())))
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
        Box::pin(self.compute.limits.joint_writes.once(id, verb, &self.abandoned, write)).await
    }

    fn request(&self, id: &Id, method: Method, verb: &str) -> Request {
        Request::new(method, id.kind.collection(), verb, self.compute.url(&id.segments()))
    }

    /// A POST to a path such as `projects/P/regions/R/forwardingRules`, whose last part is the `collection` in
    /// `kinds/forwarding_rule.rs`.
    fn insert_request(&self, id: &Id, mut body: Value) -> Request {
        body[const { path::<Common>("name") }] = id.name.as_str().into();
        // A null label asks for a removal, and there is nothing to remove yet.
        if let Some(labels) = body.get_mut(const { path::<Instance>("labels") }).and_then(Value::as_object_mut) {
            labels.retain(|_, value| !value.is_null());
        }
        Request::new(Method::POST, id.kind.collection(), "insert", self.compute.url(&id.collection_segments()))
            .with_body(&body)
    }

    async fn insert(&self, id: &Id, request: &Request) -> Result<Value, Error> {
        // Another pass may have made it since this one looked.
        if self.shared.contains(id)
            && let Some(found) = self.settle(id).await?.filter(|it| it.description() == request.body().description())
        {
            return Ok(found);
        }
        self.write(id, request).await.map_err(|failure| {
            failure.without(id.kind.secrets(&request.body()).iter().map(String::as_str)).during(format!("create {id}"))
        })?;
        if id.kind.is_read_back() { self.read_back(id).await } else { Ok(request.body()) }
    }

    pub(super) async fn unless_abandoned<T>(&self, wait: impl Future<Output = T>) -> Result<T, Failure> {
        self.abandoned.run_until_cancelled(wait).await.ok_or_else(Failure::abandoned)
    }

    /// Sends a write and waits for its operation.
    pub(super) async fn write(&self, id: &Id, request: &Request) -> Result<(), Failure> {
        let mut attempt = 1;
        loop {
            match self.operate(id, request).await {
                Err(failure) if failure.kind == ErrorKind::NotReady && attempt < ATTEMPTS_WHILE_NOT_READY => {
                    self.unless_abandoned(pause(attempt)).await?;
                }
                result => return result,
            }
            attempt += 1;
        }
    }

    async fn operate(&self, id: &Id, request: &Request) -> Result<(), Failure> {
        let started = Instant::now();
        let operation = Box::pin(self.start(id, request.clone())).await.map_err(Failure::of_the_write)?;
        let operation = self.unless_abandoned(Box::pin(self.compute.wait(operation))).await??;
        self.compute.meter().operation(&request.name, started.elapsed());
        let failure = Failure::from_operation(&operation).map(|failure| self.compute.attribute(failure, &request.url));
        failure.map(Failure::of_the_write).map_or(Ok(()), Err)
    }

    async fn start(&self, id: &Id, mut request: Request) -> Result<Operation, Failure> {
        // The id makes a resend after a lost reply harmless. It is new for each attempt, since a replay would return
        // the failed operation. Global setLabels calls do not take one; their fingerprint does that job. Nor do
        // the calls on a policy's rules, where a repeat changes nothing more.
        if !(id.scope == Scope::Global && [".setLabels", "Rule"].iter().any(|end| request.name.ends_with(end))) {
            let request_id = self.signature.map_or_else(Uuid::new_v4, Signature::new_request_id);
            request = request.with_query("requestId", &request_id.to_string());
        }
        let ticket = self.priority.map(|priority| Ticket::new(self.compute.limits.queue(id), priority));
        let reply = self.compute.send_unless(&self.abandoned, &request, ticket.as_ref()).await?;
        ticket.inspect(Ticket::admit);
        Ok(Operation::from_json(&reply))
    }

    pub(super) async fn read_back(&self, id: &Id) -> Result<Value, Error> {
        let vanished =
            || Failure::new(ErrorKind::Stale, "it vanished after it was written").during(format!("read {id}"));
        self.compute.get(id).await?.ok_or_else(vanished)
    }
}
