//! From an async function to one that builds a loop for it.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Error, ItemFn};

use crate::options;

#[derive(Clone, Copy, PartialEq)]
pub enum Entry {
    Main,
    Test,
}

pub fn expand_or_explain(entry: Entry, options: TokenStream, function: TokenStream) -> TokenStream {
    expand(entry, options, function.clone()).unwrap_or_else(|error| {
        // Something of the same name, so that the compiler does not also miss `main`.
        let name =
            syn::parse2::<ItemFn>(function).ok().map(|function| function.sig.ident).into_iter();
        let error = error.into_compile_error();
        quote!(#error #(#[allow(dead_code)] fn #name() {})*)
    })
}

fn expand(entry: Entry, options: TokenStream, function: TokenStream) -> syn::Result<TokenStream> {
    let function: ItemFn = syn::parse2(function).map_err(|error| {
        Error::new(error.span(), format!("this attribute is for an `async fn`: {error}"))
    })?;
    check(entry, &function)?;
    let (builder, ItemFn { attrs, vis, sig, block }) = (options::builder(options)?, function);
    let (name, output) = (&sig.ident, &sig.output);
    let body = quote!(async fn #name() #output #block);
    Ok(match entry {
        Entry::Main => quote! {
            #(#attrs)*
            #vis fn #name() -> ::std::process::ExitCode {
                #body
                #builder.launch(#name())
            }
        },
        Entry::Test => quote! {
            #[::core::prelude::v1::test]
            #(#attrs)*
            #vis fn #name() #output {
                #body
                let future = #name();
                let (hook, heard) = ::std::sync::mpsc::channel();
                let output = #builder
                    .deadlock_timeout(::std::option::Option::Some(::std::time::Duration::from_secs(5)))
                    .panic_policy(::frameloop::PanicPolicy::Propagate)
                    .on_error(move |error| _ = hook.send(::std::string::ToString::to_string(error)))
                    .build()
                    .expect("frameloop: cannot build the test's loop")
                    .block_on(future);
                let errors: ::std::vec::Vec<_> = heard.try_iter().collect();
                ::std::assert!(errors.is_empty(), "the error hook was told: {}", errors.join("; "));
                output
            }
        },
    })
}

fn check(entry: Entry, ItemFn { attrs, sig, .. }: &ItemFn) -> syn::Result<()> {
    if sig.asyncness.is_none() {
        return Err(Error::new_spanned(sig.fn_token, "this function must be `async`"));
    }
    if !sig.inputs.is_empty() {
        return Err(Error::new_spanned(&sig.inputs, "this function can take no arguments"));
    }
    if !sig.generics.params.is_empty() {
        return Err(Error::new_spanned(&sig.generics, "this function cannot be generic"));
    }
    match attrs.iter().find(|attribute| entry == Entry::Test && attribute.path().is_ident("test")) {
        Some(second) => {
            Err(Error::new_spanned(second, "`#[frameloop::test]` is a `#[test]` already"))
        }
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_misuse_is_named() {
        for (options, function, expected) in [
            ("", "fn f() {}", "must be `async`"),
            ("", "struct S;", "is for an `async fn`"),
            ("", "async fn f(x: u8) {}", "no arguments"),
            ("", "async fn f<T>() {}", "cannot be generic"),
            ("", "#[test] async fn f() {}", "a `#[test]` already"),
            ("start_paused = true", "async fn f() {}", "the options are"),
            ("virtual_time = true", "async fn f() {}", "takes no value"),
            ("virtual_time, virtual_time", "async fn f() {}", "given twice"),
            ("tokio = Urgent", "async fn f() {}", "one of Control, Input"),
        ] {
            let error = expand(Entry::Test, options.parse().unwrap(), function.parse().unwrap())
                .unwrap_err();
            assert!(error.to_string().contains(expected), "{options} {function}: {error}");
        }
    }
}
