//! Runs a server's errands, each within a time limit.
//!
//! Saves and fetches are done one after another, as the vault needs. Petitions and logins go beside
//! them, so that a takeover never waits for a checkpoint to be encoded.

use crate::login::Porter;
use crate::{Policy, Store, StoreError};
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::mpsc::{self, UnboundedSender};
use zonemesh_core::Game;
use zonemesh_core::hosting::fleet::{Errand, Reply};

const BRIEF: Duration = Duration::from_secs(4);
/// For whole worlds, and for a login that waits behind a thousand others.
const LONG: Duration = Duration::from_secs(120);

/// Takes errands. A server has few under way at once, so the queues need no bound of their own.
pub struct Clerk<G: Game>(UnboundedSender<Errand<G>>);

async fn within<T>(
    limit: Duration,
    work: impl Future<Output = Result<T, StoreError>>,
) -> Result<T, StoreError> {
    let outcome = tokio::time::timeout(limit, work).await;
    outcome.unwrap_or_else(|_| Err(sqlx::Error::PoolTimedOut.into()))
}

fn in_words<T>(outcome: Result<T, StoreError>) -> Result<T, String> {
    outcome.map_err(|error| error.to_string())
}

async fn run<G: Game>(store: &Store, porter: &Porter, errand: Errand<G>) -> Reply<G> {
    match errand {
        Errand::Petition(by, petition) => {
            Reply::Petition(in_words(within(BRIEF, store.petition(by, &petition)).await))
        }
        Errand::Load => Reply::Load(match within(LONG, store.load()).await {
            Err(StoreError::Save(error)) => Ok(Err(error)),
            outcome => in_words(outcome).map(|loaded| Ok(Box::new(loaded))),
        }),
        Errand::Save(checkpoint) => {
            let (epoch, cut) = (checkpoint.epoch, checkpoint.cut);
            Reply::Save {
                epoch,
                cut,
                outcome: in_words(within(LONG, store.save(*checkpoint)).await),
            }
        }
        Errand::Shelf(epoch) => Reply::Shelf(epoch, in_words(within(LONG, store.shelf()).await)),
        Errand::Fetch(epoch, account) => {
            Reply::Fetch(epoch, account, in_words(within(BRIEF, store.fetch(account)).await))
        }
        Errand::Login(node, credentials) => {
            Reply::Login(node, in_words(within(LONG, porter.log_in(node, credentials)).await))
        }
        Errand::Vet(accounts) => Reply::Vet(in_words(within(LONG, porter.vet(accounts)).await)),
    }
}

impl<G: Game> Clerk<G> {
    /// The clerk, and its work, which goes on until the clerk is dropped.
    pub fn new(
        store: Store,
        policy: Policy,
        replies: UnboundedSender<Reply<G>>,
    ) -> (Self, impl Future<Output = ()>) {
        let (clerk, mut errands) = mpsc::unbounded_channel();
        let (in_turn, mut queue) = mpsc::unbounded_channel();
        let desk = Arc::new((store.clone(), Porter::new(store, policy), replies));
        let attend = move |errand| {
            let desk = desk.clone();
            async move { _ = desk.2.send(run(&desk.0, &desk.1, errand).await) }
        };
        let work = async move {
            let one_by_one = async {
                while let Some(errand) = queue.recv().await {
                    attend(errand).await;
                }
            };
            let sort = async {
                while let Some(errand) = errands.recv().await {
                    match errand {
                        Errand::Petition(..) | Errand::Login(..) | Errand::Vet(_) => {
                            drop(tokio::spawn(attend(errand)))
                        }
                        errand => _ = in_turn.send(errand),
                    }
                }
            };
            tokio::select! { () = one_by_one => {} () = sort => {} }
        };
        (Self(clerk), work)
    }

    /// Has an errand done. Its reply comes by the channel.
    pub fn send(&self, errand: Errand<G>) {
        _ = self.0.send(errand);
    }
}
