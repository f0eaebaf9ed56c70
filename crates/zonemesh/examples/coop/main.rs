//! A co-op game in rounds. Players get ready in a lobby, go together into a dungeon with a map of
//! its own, fight ghouls that find their way through it, loot a chest, and trade.
//!
//! Run it in several terminals, then kill the one that says "owner". Each process plays by itself.

mod bot;
mod heroes;
mod map;
mod rules;
#[cfg(test)]
mod tests;

use rules::{Coop, News};
use zonemesh::Random;
use zonemesh::prelude::*;
use zonemesh::sim::Bot;

fn main() -> Result<(), zonemesh::Error> {
    let node = Node::<Coop>::start(Hosting::party("dungeon"))?;
    let mut random = Random::new(std::process::id().into());
    loop {
        let view = node.next_view()?;
        node.input(Coop::play(&view, &mut random));
        if let Some(Err(problem)) = Coop::command(&view, &mut random).map(|wish| node.command(wish))
        {
            eprintln!("{problem}");
        }
        for news in node.events() {
            let text = match news {
                News::RoundBegins(round) => format!("round {round} begins"),
                News::RoundEnds(round) => format!("round {round} is over"),
                News::Looted(gems) => format!("found {gems} gems"),
                News::Traded => "made a trade".into(),
            };
            println!("{}: {text}", node.status().role);
        }
    }
}
