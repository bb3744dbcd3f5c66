//! The child: ordinary blocking code, which needs no loop.

use std::io::{self, BufWriter, Write};

use crate::Result;
use crate::message::Message;

pub fn run() -> Result<()> {
    // Replies go out in batches, as they would from any busy process.
    let mut replies = BufWriter::new(io::stdout());
    for line in io::stdin().lines() {
        writeln!(replies, "{}", reply_to(line?.parse()?))?;
    }
    Ok(replies.flush()?)
}

fn reply_to(number: u32) -> Message {
    if number < 2 {
        return Message::Complaint(format!("{number} is not a product of primes"));
    }
    let factors: Vec<_> = prime_factors(number).iter().map(u32::to_string).collect();
    Message::Answer(format!("{number} = {}", factors.join(" × ")))
}

fn prime_factors(mut rest: u32) -> Vec<u32> {
    let (mut factors, mut divisor) = (Vec::new(), 2);
    while divisor <= rest / divisor {
        if rest.is_multiple_of(divisor) {
            factors.push(divisor);
            rest /= divisor;
        } else {
            divisor += 1;
        }
    }
    factors.push(rest);
    factors
}
