//! Nodes that answer every request with one page from memory, on one thread, as nginx does for the peers.

use a2z_link::Outbox;
use a2z_protocol::frame::Frame;
use a2z_protocol::message::{Access, Hello, Offer, ReplyHead, Terms, ToCoordinator, ToNode};
use a2z_protocol::query::{Command, Verb};
use a2z_protocol::{Letter, Token, limits};
use bytes::Bytes;
use std::io;
use tokio::net::TcpStream;

/// Each letter has each project. They end with the coordinator.
pub fn start(link: &str, token: &Token, letters: u16, workers: u16, projects: usize, page: &[u8]) {
    let offer = |name: String| Offer {
        project: name.parse().unwrap(),
        commands: vec![(Command::new(Verb::WriteSheet, "Page"), Terms { access: Access::Read, timeout: None })],
        health: Default::default(),
        allow_legacy: false,
    };
    let offers: Vec<_> =
        (1..projects).map(|index| format!("Other{index}")).chain(["Bench".into()]).map(offer).collect();
    let (runtime, page) =
        (tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap(), Bytes::from(page.to_vec()));
    let nodes: Vec<_> = Letter::all()
        .take(letters.into())
        .map(|letter| {
            let hello =
                Hello { token: token.clone(), letter, workers, offers: offers.clone(), common: Default::default() };
            runtime.spawn(serve(link.to_owned(), hello, page.clone()))
        })
        .collect();
    std::thread::spawn(move || nodes.into_iter().for_each(|node| _ = runtime.block_on(node)));
}

async fn serve(link: String, hello: Hello, page: Bytes) -> io::Result<()> {
    let stream = TcpStream::connect(link).await?;
    stream.set_nodelay(true)?;
    let ((mut inbox, writer), outbox) = (a2z_link::open(Box::new(stream)).await?, Outbox::default());
    outbox.send(&ToCoordinator::Hello(hello));
    let answering = async {
        loop {
            match inbox.receive().await?.0 {
                Frame::Message(ToNode::Run(number, ..)) => {
                    let reply = ToCoordinator::Reply(number, ReplyHead::page(page.len()), Default::default());
                    outbox.send_with_body(&reply, number, page.clone());
                }
                Frame::Message(ToNode::Cancel(number)) => outbox.drop_body(number),
                Frame::Credit(number) => outbox.handle_credit(number),
                _ => {}
            }
        }
    };
    let beating = async {
        loop {
            tokio::time::sleep(limits::HEARTBEAT).await;
            outbox.send(&ToCoordinator::Heartbeat);
        }
    };
    tokio::select! { biased; ended = answering => ended, ended = outbox.write(writer) => ended, ended = beating => ended }
}
