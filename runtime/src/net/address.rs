//! Where to connect to, and looking that up off the loop.

use std::io;
use std::net::{IpAddr, SocketAddr, SocketAddrV4, SocketAddrV6, ToSocketAddrs};

use crate::blocking::{Job, JobKind};
use crate::sched::coop;
use crate::util::explain::explain;

/// Where to connect to. It is made from a `SocketAddr`, a slice of them, a string such as
/// `"example.org:80"`, or a pair of a host and a port.
#[derive(Clone, Debug)]
pub struct Address(Form);

#[derive(Clone, Debug)]
enum Form {
    Known(Vec<SocketAddr>),
    /// A host's name, a colon and a port.
    Name(String),
}

impl Address {
    /// Tries `attempt` on each address in turn. If none works, the error is the last one's.
    pub(super) async fn try_each<T, F>(
        self,
        mut attempt: impl FnMut(SocketAddr) -> F,
    ) -> io::Result<T>
    where
        F: Future<Output = io::Result<T>>,
    {
        coop::proceed().await;
        let mut last = no_address();
        for address in self.resolve().await? {
            match attempt(address).await {
                Ok(connected) => return Ok(connected),
                Err(error) => last = explain("connect to", address, error),
            }
        }
        Err(last)
    }

    async fn resolve(self) -> io::Result<Vec<SocketAddr>> {
        let name = match self.0 {
            Form::Known(addresses) => return Ok(addresses),
            Form::Name(name) => name,
        };
        let look_up = move || match name.to_socket_addrs() {
            Ok(addresses) => Ok(addresses.collect()),
            Err(error) => Err(explain("resolve", format_args!("{name:?}"), error)),
        };
        Job::start(JobKind::Read, look_up).await
    }
}

/// Binds to the first address that works, with an error that names the last that did not.
pub(super) fn bind_first<T>(
    addresses: impl ToSocketAddrs,
    bind: impl Fn(SocketAddr) -> io::Result<T>,
) -> io::Result<T> {
    let mut last = no_address();
    for address in addresses.to_socket_addrs()? {
        match bind(address) {
            Ok(socket) => return Ok(socket),
            Err(error) => last = explain("bind", address, error),
        }
    }
    Err(last)
}

fn no_address() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, "there is no address to try")
}

impl From<&[SocketAddr]> for Address {
    fn from(addresses: &[SocketAddr]) -> Address {
        Address(Form::Known(addresses.to_vec()))
    }
}

impl From<SocketAddr> for Address {
    fn from(address: SocketAddr) -> Address {
        Address(Form::Known(vec![address]))
    }
}

impl From<SocketAddrV4> for Address {
    fn from(address: SocketAddrV4) -> Address {
        SocketAddr::from(address).into()
    }
}

impl From<SocketAddrV6> for Address {
    fn from(address: SocketAddrV6) -> Address {
        SocketAddr::from(address).into()
    }
}

impl From<(IpAddr, u16)> for Address {
    fn from(address: (IpAddr, u16)) -> Address {
        SocketAddr::from(address).into()
    }
}

impl From<&str> for Address {
    fn from(text: &str) -> Address {
        text.parse::<SocketAddr>()
            .map_or_else(|_| Address(Form::Name(text.to_owned())), Address::from)
    }
}

impl From<&String> for Address {
    fn from(text: &String) -> Address {
        text.as_str().into()
    }
}

impl From<String> for Address {
    fn from(text: String) -> Address {
        text.as_str().into()
    }
}

impl From<(&str, u16)> for Address {
    fn from((host, port): (&str, u16)) -> Address {
        let named = |_| Address(Form::Name(format!("{host}:{port}")));
        host.parse::<IpAddr>().map_or_else(named, |ip| (ip, port).into())
    }
}
