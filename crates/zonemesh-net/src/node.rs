//! The handle that a game holds.

use crate::driver::{Command, Driver};
use crate::identity::Identity;
use crate::mailbox::{Contents, Mailbox};
use crate::{Error, Hosting, SharedThread, Traffic, WeightFactors};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use tokio::sync::mpsc;
use zonemesh_core::hosting::party::Mesh;
use zonemesh_core::hosting::{Failure, Notice, Phase, Status};
use zonemesh_core::stream::{Presenter, Scene, View};
use zonemesh_core::zone::NotSent;
use zonemesh_core::{Game, NodeId};

/// One player in a game. In a party, it also hosts when it is the fittest to.
///
/// It runs on a thread of its own, so the game goes on however slowly its loop draws. Only
/// [`start`](Self::start), [`next_view`](Self::next_view) and [`wait`](Self::wait) block.
/// Dropping a node leaves the game in good order, which takes a few round trips.
pub struct Node<G: Game> {
    id: NodeId,
    code: Option<String>,
    mailbox: Arc<Mailbox<G>>,
    presenter: Mutex<Presenter<G>>,
    commands: mpsc::UnboundedSender<Command>,
    /// Fails once the node's task has ended.
    ended: Mutex<std::sync::mpsc::Receiver<()>>,
    _thread: SharedThread,
}

impl<G: Game> Node<G> {
    /// Opens the sockets and begins to look for the game. If this node opens the world, it uses
    /// the default setup.
    pub fn start(hosting: Hosting) -> Result<Self, Error> {
        Self::start_with(hosting, G::Setup::default())
    }

    /// Like [`start`](Self::start), with the setup to use if this node opens the world.
    pub fn start_with(mut hosting: Hosting, setup: G::Setup) -> Result<Self, Error> {
        let admission = hosting.admission::<G>()?;
        let identity = match hosting.key {
            Some(key) => Identity::given(key),
            None => Identity::open(hosting.data_dir.as_deref())?,
        };
        let id = identity.node();
        let code = admission.code.as_ref().map(ToString::to_string);
        let mailbox = Arc::new(Mailbox::default());
        let (commands, orders) = mpsc::unbounded_channel();
        let thread = hosting.thread.take().map_or_else(SharedThread::new, Ok)?;
        let driver = thread.wait_for(Driver::open(
            hosting,
            (admission, identity),
            setup,
            mailbox.clone(),
        ))?;
        let (alive, ended) = std::sync::mpsc::channel();
        let epitaph = Epitaph(mailbox.clone());
        thread.spawn(async move {
            driver.run(orders).await;
            drop((epitaph, alive));
        });
        let (presenter, ended) = (Mutex::default(), Mutex::new(ended));
        Ok(Self { id, code, mailbox, presenter, commands, ended, _thread: thread })
    }

    /// Says what the player is doing. Call it as often as you like: inputs within a tick merge,
    /// and what is held stays held until the next call.
    pub fn input(&self, input: G::Input) {
        self.mailbox.lock().intent.input(input);
    }

    /// Sends a command, which reaches the avatar's `think` once and in order.
    pub fn command(&self, command: G::Command) -> Result<(), NotSent> {
        self.mailbox.lock().intent.command(command)
    }

    /// What to draw now: the player's own entities predicted, and the rest moving smoothly. Call it
    /// once a frame. The inputs that follow count as aimed at this scene.
    ///
    /// It runs the game's `new` once for each setup, and its `think` to predict, on this thread.
    pub fn scene(&self) -> Scene<G> {
        let mut presenter = self.presenter.lock().unwrap_or_else(PoisonError::into_inner);
        let mut contents = self.mailbox.lock();
        contents.draws_scenes = true;
        let views = std::mem::take(&mut contents.unshown);
        let outlook = contents
            .outlook
            .as_ref()
            .map(|outlook| outlook.with_input(contents.intent.merged_input()));
        drop(contents);
        views.into_iter().for_each(|(at, view)| presenter.push(at, view));
        let scene = outlook
            .map_or_else(Scene::default, |outlook| presenter.scene(self.mailbox.now(), &outlook));
        self.mailbox.lock().intent.look(scene.seen());
        scene
    }

    /// The game's events since the last call, oldest first. The newest 65,536 are kept.
    pub fn events(&self) -> impl Iterator<Item = G::Event> + use<G> {
        std::mem::take(&mut self.mailbox.lock().events).into_iter()
    }

    /// The newest view. It is empty until the player has joined, and stays as it was while there
    /// is no owner; [`status`](Self::status) says why.
    pub fn view(&self) -> Arc<View<G>> {
        self.mailbox.lock().take_view()
    }

    /// Waits for a view that hasn't been taken yet. It fails once the node has stopped.
    pub fn next_view(&self) -> Result<Arc<View<G>>, Error> {
        let mut contents = self.wait_for(Duration::MAX, |contents| contents.view_is_unread);
        match &contents.status.phase {
            Phase::Failed(failure) => Err(failure.clone().into()),
            Phase::Left => Err(Error::Left),
            _ => Ok(contents.take_view()),
        }
    }

    /// Waits up to `timeout` for a view or a notice to come. Returns the newest view if it hasn't
    /// been taken yet.
    pub fn wait(&self, timeout: Duration) -> Option<Arc<View<G>>> {
        let mut contents = self.wait_for(timeout, |contents| contents.has_news);
        contents.has_news = false;
        contents.view_is_unread.then(|| contents.take_view())
    }

    fn wait_for(
        &self,
        timeout: Duration,
        ready: impl Fn(&Contents<G>) -> bool,
    ) -> MutexGuard<'_, Contents<G>> {
        let idle =
            |contents: &mut Contents<G>| !ready(contents) && !contents.status.phase.is_over();
        let woken = self.mailbox.changed.wait_timeout_while(self.mailbox.lock(), timeout, idle);
        woken.unwrap_or_else(PoisonError::into_inner).0
    }

    /// What has happened since the last call, oldest first. The newest 16,384 notices are kept.
    pub fn notices(&self) -> impl Iterator<Item = Notice> + use<G> {
        std::mem::take(&mut self.mailbox.lock().notices).into_iter()
    }

    /// Whether the game is going on, this node's role, and who hosts.
    pub fn status(&self) -> Status {
        self.mailbox.lock().status.clone()
    }

    /// The party's members, its servers, and who uses which. It is empty until the node is in a
    /// party's world. It is drawn anew four times a second while it is being asked for, and otherwise
    /// every two seconds.
    pub fn mesh(&self) -> Mesh {
        let mut contents = self.mailbox.lock();
        contents.mesh_was_asked_for = true;
        let mesh = contents.mesh.clone();
        drop(contents);
        Mesh::clone(&mesh)
    }

    /// Up to 8 URLs at which other members take guests, if this node has a [`Hosting::door`] too.
    /// They are those members' own words, so check them before use.
    pub fn doors(&self) -> Vec<String> {
        let mut contents = self.mailbox.lock();
        contents.mesh_was_asked_for = true;
        contents.mesh.doors.clone()
    }

    /// The node that carries this player's traffic now, unless that goes straight to the owner.
    pub fn gateway(&self) -> Option<NodeId> {
        self.mailbox.lock().gateway
    }

    /// Has this player use a server, such as one of [`Mesh::servers_nearby`], whenever that one is
    /// serving. With `None`, as at the start, it takes the best.
    pub fn choose_server(&self, server: Option<NodeId>) {
        _ = self.commands.send(Command::ChooseServer(server));
    }

    /// What this node has sent and received so far.
    pub fn traffic(&self) -> Traffic {
        self.mailbox.lock().traffic
    }

    /// This node's public key.
    pub fn id(&self) -> NodeId {
        self.id
    }

    /// The party's code, unless this node joined by ticket.
    pub fn code(&self) -> Option<&str> {
        self.code.as_deref()
    }

    /// A ticket for [`Hosting::join`], which names this node and the present hosts. It lets
    /// anyone in, so share it as you would the code.
    pub fn ticket(&self) -> String {
        self.mailbox.lock().ticket.clone()
    }

    /// Sets this node's fitness to host, up to 99, in place of the measured one. At 0, a host
    /// hands over as soon as somebody can take its place.
    pub fn set_weight(&self, weight: u8) {
        _ = self.commands.send(Command::SetWeight(weight));
    }

    /// Replaces the factors of [`Hosting::weight_factors`]. A change of under five points of weight
    /// may wait until it has grown, so a noisy reading does no harm.
    pub fn set_weight_factors(&self, factors: WeightFactors) {
        _ = self.commands.send(Command::SetFactors(factors));
    }

    /// Begins to leave. A host hands over first. The phase becomes [`Phase::Left`] when it is done.
    pub fn leave(&self) {
        _ = self.commands.send(Command::Leave);
    }

    /// Stops without a word to the party, as a crash would. It is for testing a game.
    pub fn abandon(self) {
        _ = self.commands.send(Command::Abandon);
    }
}

impl<G: Game> Drop for Node<G> {
    fn drop(&mut self) {
        self.leave();
        _ = self.ended.get_mut().unwrap_or_else(PoisonError::into_inner).recv();
    }
}

/// Makes sure that a thread which ends in any way leaves nobody waiting.
struct Epitaph<G: Game>(Arc<Mailbox<G>>);

impl<G: Game> Drop for Epitaph<G> {
    fn drop(&mut self) {
        let mut contents = self.0.lock();
        if !contents.status.phase.is_over() {
            let mut status = Status::default();
            status.phase = Phase::Failed(Failure::Stopped);
            contents.put_notice(Notice::Status(status));
        }
        self.0.changed.notify_all();
    }
}
