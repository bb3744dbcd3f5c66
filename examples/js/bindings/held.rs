//! A Rust value that JavaScript holds for us.

use std::any::type_name;
use std::ops::Deref;
use std::rc::Rc;

use boa_engine::value::{TryFromJs, TryIntoJs};
use boa_engine::{Context, Finalize, JsData, JsObject, JsResult, JsValue, Trace, js_error};

/// To a script it is an object with no properties. The collector does not look inside, so any
/// JavaScript value in there stays alive for as long as `T` keeps it.
#[derive(Trace, Finalize)]
pub struct Held<T: 'static>(#[unsafe_ignore_trace] Rc<T>);

impl<T> JsData for Held<T> {}

impl<T> Held<T> {
    pub fn new(value: T) -> Self {
        Held(Rc::new(value))
    }

    pub fn to_value(&self) -> JsValue {
        JsObject::from_proto_and_data(None, Held(self.0.clone())).into()
    }
}

impl<T> Deref for Held<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> TryIntoJs for Held<T> {
    fn try_into_js(&self, _: &mut Context) -> JsResult<JsValue> {
        Ok(self.to_value())
    }
}

impl<T> TryFromJs for Held<T> {
    fn try_from_js(value: &JsValue, _: &mut Context) -> JsResult<Self> {
        let held = |object: JsObject| Some(Held(object.downcast_ref::<Self>()?.0.clone()));
        let wrong_type = || js_error!(TypeError: "expected a handle to {}", type_name::<T>());
        value.as_object().and_then(held).ok_or_else(wrong_type)
    }
}
