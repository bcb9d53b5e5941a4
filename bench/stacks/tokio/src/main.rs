//! Clients and an echo server on a threaded runtime, with a timer and a child process.

use std::{io::Result, net::SocketAddr, time::Duration};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

async fn serve(listener: TcpListener) -> Result<()> {
    loop {
        let (mut stream, _) = listener.accept().await?;
        tokio::spawn(async move {
            let (mut reader, mut writer) = stream.split();
            tokio::io::copy(&mut reader, &mut writer).await
        });
    }
}

async fn echo_sum(address: SocketAddr, count: u64) -> Result<u64> {
    let mut stream = TcpStream::connect(address).await?;
    let mut total = 0;
    for number in 0..count {
        stream.write_u64(number).await?;
        total += stream.read_u64().await?;
    }
    tokio::time::sleep(Duration::from_millis(5)).await;
    Ok(total)
}

fn main() -> Result<()> {
    let size: u64 = std::env::var("SIZE").unwrap().parse().unwrap();
    tokio::runtime::Runtime::new()?.block_on(async {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let address = listener.local_addr()?;
        tokio::spawn(serve(listener));
        let clients: Vec<_> = (0..8)
            .map(|_| tokio::spawn(echo_sum(address, 100 * size)))
            .collect();
        for client in clients {
            println!("{}", client.await??);
        }
        println!("{:?}", tokio::process::Command::new("true").status().await?);
        Ok(())
    })
}
