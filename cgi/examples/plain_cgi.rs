//! The least that a CGI program can be. It is the yardstick for the shim's cost, and the tests' "original" procgi.exe:
//! with `SHOW` set, it answers with its environment and its body.

use std::io::{self, Read};

fn main() -> io::Result<()> {
    print!("Status: 200 OK\r\nContent-Type: text/plain\r\n\r\n");
    if std::env::var_os("SHOW").is_some() {
        std::env::vars().for_each(|(name, value)| println!("{name}={value}"));
        let length = std::env::var("CONTENT_LENGTH").map_or(0, |length| length.parse().unwrap_or(0));
        io::copy(&mut io::stdin().take(length), &mut io::stdout())?;
    }
    Ok(())
}
