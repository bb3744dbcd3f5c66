//! What ECMAScript asks of its host: run promise jobs, carry their context, track rejections.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use boa_engine::builtins::promise::{OperationType, Promise as BoaPromise};
use boa_engine::context::HostHooks;
use boa_engine::job::{Job, JobCallback, JobExecutor, NativeAsyncJob};
use boa_engine::object::builtins::{JsFunction, JsPromise};
use boa_engine::{Context, JsObject, JsResult, JsValue, js_error};
use frameloop::promise::Promise;
use frameloop::scheduler::SchedulingContext;
use frameloop::{Priority, post_task, queue_microtask};
use futures_lite::future;

use crate::bindings::Held;
use crate::engine;

#[derive(Default)]
pub struct Jobs {
    /// For each rejected promise without a handler, a runtime promise in the same state. The
    /// runtime decides when to announce those, and their reason leads back to the original.
    mirrors: RefCell<HashMap<JsObject<BoaPromise>, Promise<(), JsPromise>>>,
}

impl JobExecutor for Jobs {
    fn enqueue_job(self: Rc<Self>, job: Job, _: &mut Context) {
        match job {
            Job::PromiseJob(job) => queue_microtask(|| run(|context| job.call(context))),
            Job::GenericJob(job) => post(|context| job.call(context)),
            Job::AsyncJob(job) => post(|context| run_without_waiting(job, context)),
            // The language allows a `FinalizationRegistry` never to call back.
            Job::FinalizationRegistryCleanupJob(_) => {}
            other => post(move |_| Err(js_error!("this host cannot run {:?}", other))),
        }
    }

    /// The loop runs them.
    fn run_jobs(self: Rc<Self>, _: &mut Context) -> JsResult<()> {
        Ok(())
    }
}

fn run(job: impl FnOnce(&mut Context) -> JsResult<JsValue>) {
    engine::with(|context| engine::guard(context, job));
}

fn post(job: impl FnOnce(&mut Context) -> JsResult<JsValue> + 'static) {
    post_task(Priority::default(), || run(job));
}

/// Such a job holds on to the context while it waits, which would lock out all other script. Those
/// of `import()` never wait.
fn run_without_waiting(job: NativeAsyncJob, context: &mut Context) -> JsResult<JsValue> {
    let context = RefCell::new(context);
    future::block_on(future::poll_once(job.call(&context)))
        .unwrap_or_else(|| Err(js_error!("this host cannot run an engine job that waits")))
}

impl HostHooks for Jobs {
    /// `then` and `await` come here, so a reaction keeps the context in which it was registered.
    fn make_job_callback(&self, callback: JsFunction, _: &mut Context) -> JobCallback {
        JobCallback::new(callback, Held::new(SchedulingContext::current()))
    }

    fn call_job_callback(
        &self,
        job: &JobCallback,
        this: &JsValue,
        arguments: &[JsValue],
        context: &mut Context,
    ) -> JsResult<JsValue> {
        let registered_in = job.host_defined().downcast_ref::<Held<SchedulingContext>>();
        let registered_in = registered_in.expect("`make_job_callback` made it");
        registered_in.run(|| job.callback().call(this, arguments, context))
    }

    fn promise_rejection_tracker(
        &self,
        promise: &JsObject<BoaPromise>,
        operation: OperationType,
        _: &mut Context,
    ) {
        let mut mirrors = self.mirrors.borrow_mut();
        match operation {
            OperationType::Reject => {
                mirrors.insert(promise.clone(), Promise::rejected(promise.clone().into()));
            }
            OperationType::Handle => {
                if let Some(mirror) = mirrors.remove(promise) {
                    mirror.on_settled(drop);
                }
            }
        }
    }
}
