//! The three addresses, what each of them lets in, and the order in which they close.

use crate::dispatcher::Dispatcher;
use crate::gateway::{Gateway, Peer};
use crate::group::Group;
use crate::legacy::Health;
use crate::listener::{self, Doors};
use crate::tokens::Tokens;
use crate::{Addresses, Config, admin, cluster, http, link};
use a2z_link::{Stream, violation};
use a2z_protocol::common::Common;
use a2z_protocol::hop;
use a2z_protocol::tls::{self, Door};
use hyper::service::{Service, service_fn};
use hyper_util::service::TowerToHyperService;
use std::{convert::Infallible, io, net::SocketAddr, sync::Arc, time::Duration};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

/// When stopping, how long a connection that has just been made has to deliver its request.
const LAST_CALL: Duration = Duration::from_millis(250);

pub struct Listeners {
    listen: TcpListener,
    admin: TcpListener,
    link: TcpListener,
}

impl Listeners {
    pub fn bind(addresses: Addresses) -> anyhow::Result<Self> {
        Ok(Self {
            listen: listener::bind(addresses.listen, "--listen")?,
            admin: listener::bind(addresses.admin, "--admin")?,
            link: listener::bind(addresses.link, "--link")?,
        })
    }

    pub fn addresses(&self) -> io::Result<Addresses> {
        let (listen, admin) = (self.listen.local_addr()?, self.admin.local_addr()?);
        Ok(Addresses { listen, admin, link: self.link.local_addr()? })
    }
}

pub struct Server {
    dispatcher: Arc<Dispatcher>,
    gateway: Gateway,
    admin: TowerToHyperService<axum::Router>,
    doors: Doors,
    tokens: Arc<Tokens>,
    share: Option<Arc<Health>>,
    common: Common,
    patience: Duration,
    timeout: Duration,
    stop: CancellationToken,
    /// Comes [`LAST_CALL`] after `stop`.
    closing: CancellationToken,
    /// The connections of visitors, which are waited for when stopping.
    visits: TaskTracker,
}

impl Server {
    pub fn new(
        dispatcher: Arc<Dispatcher>,
        tokens: Arc<Tokens>,
        share: Option<Arc<Health>>,
        group: Option<Arc<Group>>,
        config: &Config,
        stop: CancellationToken,
    ) -> Arc<Self> {
        Arc::new(Self {
            gateway: Gateway::new(dispatcher.clone(), group.clone(), &tokens, config, stop.clone()),
            admin: TowerToHyperService::new(admin::router(
                dispatcher.clone(),
                tokens.clone(),
                share.clone(),
                group,
                &config.data,
            )),
            doors: Doors::new(&tokens),
            visits: TaskTracker::new(),
            dispatcher,
            tokens,
            share,
            common: config.common(),
            patience: config.client_timeout,
            timeout: config.rules.timeout,
            stop,
            closing: CancellationToken::new(),
        })
    }

    /// After `stop` no visitor is let in, but nodes and operators are until the last request is answered.
    pub async fn run(self: Arc<Self>, Listeners { listen, admin, link }: Listeners) {
        let visitors = async {
            listener::accept(listen, &self.stop, |stream, peer| self.clone().on_listen(stream, peer)).await;
            tracing::info!("stopping once the requests under way are answered");
            sleep(LAST_CALL).await;
            self.closing.cancel();
            self.visits.close();
            self.visits.wait().await;
            // What is left has no connection. A `NoTimeOut` job must not keep the site closed for an hour: it stays
            // in the store, and becomes an abnormal end at the next start.
            let started = Instant::now();
            while !self.dispatcher.is_idle() && started.elapsed() < self.timeout {
                sleep(cluster::TICK).await;
            }
        };
        let never = CancellationToken::new();
        let clock = async {
            let started = Instant::now();
            loop {
                sleep(cluster::TICK).await;
                self.dispatcher.tick(started.elapsed());
                self.share.iter().for_each(|share| share.tick(&self.dispatcher));
            }
        };
        tokio::select! {
            () = visitors => {}
            () = clock => {}
            () = listener::accept(link, &never, |stream, peer| self.clone().on_link(stream, peer)) => {}
            () = listener::accept(admin, &never, |stream, peer| self.clone().on_admin(stream, peer)) => {}
        }
    }

    async fn on_listen(self: Arc<Self>, stream: TcpStream, address: SocketAddr) -> io::Result<()> {
        // Browsers open spare connections and leave them silent.
        let Ok(admitted) = timeout(self.patience, self.doors.admit(stream, &self.stop)).await else { return Ok(()) };
        match admitted? {
            Some((_, Some(Door::Node))) => return Err(violation("nodes join on the --link address")),
            Some((stream, door)) => self.visit(stream, Peer { address, is_shim: door.is_some() }).await,
            None => {}
        }
        Ok(())
    }

    async fn on_link(self: Arc<Self>, stream: TcpStream, address: SocketAddr) -> io::Result<()> {
        let mut first = [0];
        let _ = timeout(link::GREETING, stream.peek(&mut first)).await?;
        match timeout(link::GREETING, self.doors.admit(stream, &self.stop)).await?? {
            Some((stream, Some(Door::Cgi))) => self.visit(stream, Peer { address, is_shim: true }).await,
            Some((_, None)) if tls::is_remote(address) => return Err(violation("another machine must use TLS")),
            // GET, HEAD or POST, from a shim whose list of coordinators includes its own machine's.
            Some((stream, None)) if b"GHP".contains(&first[0]) => {
                self.visit(stream, Peer { address, is_shim: false }).await
            }
            Some((stream, _)) => {
                link::serve(&self.dispatcher, &self.tokens.node, &self.common, stream, address).await?
            }
            None => {}
        }
        Ok(())
    }

    async fn on_admin(self: Arc<Self>, stream: TcpStream, address: SocketAddr) -> io::Result<()> {
        let server = &*self;
        let service = service_fn(move |mut request: hyper::Request<_>| async move {
            if request.uri().path() == hop::READY_PATH {
                return Ok(server.gateway.readiness().map(axum::body::Body::new));
            }
            request.extensions_mut().insert(address);
            server.admin.call(request).await
        });
        http::serve(Box::new(stream), service, self.patience, &CancellationToken::new()).await;
        Ok(())
    }

    async fn visit(&self, stream: Stream, peer: Peer) {
        let _visit = self.visits.token();
        let gateway = &self.gateway;
        let service =
            service_fn(move |request| async move { Ok::<_, Infallible>(gateway.respond(request, peer).await) });
        http::serve(stream, service, self.patience, &self.closing).await;
    }
}
