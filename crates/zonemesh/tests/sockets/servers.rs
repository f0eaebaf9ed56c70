//! What a game can see and set of its party's servers.

use super::{Game1, playing, press, start, wait_until};
use zonemesh::{Delivery, Hosting, Node, NodeId, Phase, WeightFactors};

#[test]
fn a_player_lists_the_servers_nearby_and_plays_through_each_that_it_chooses() {
    let member = |hosting: Hosting, weight| {
        playing(hosting.weight(weight).least_servers(3).delivery(Delivery::Unicast))
    };
    let owner = member(Hosting::new_party(), 90);
    let [a, b, player] = [40, 30, 0].map(|weight| member(Hosting::join(owner.ticket()), weight));
    wait_until(|| player.mesh().servers_nearby().count() == 3);

    let is_charted = |gateway: Option<NodeId>| {
        let mesh = owner.mesh();
        mesh.stations.iter().any(|it| it.node == player.id() && it.gateway == gateway)
    };
    for (presses, choice) in (1..).zip([Some(a.id()), Some(b.id()), None]) {
        player.choose_server(choice);
        // Beside the owner, the best way is straight to it.
        wait_until(|| player.gateway() == choice && is_charted(choice));
        press(&player, presses);
    }
    assert_eq!((owner.traffic().cast_bytes, a.traffic().cast_bytes), (0, 0));
}

#[test]
fn an_owner_multicasts_to_other_copies_on_its_machine() {
    let owner = playing(Hosting::new_party().weight(90));
    let players = [(); 2].map(|()| playing(Hosting::join(owner.ticket()).weight(0)));
    // Trials are rare, so a cast in each of many ticks shows that both players can read them.
    let (mut in_a_row, mut cast) = (0, 0);
    wait_until(|| {
        owner.next_view().unwrap();
        let before = std::mem::replace(&mut cast, owner.traffic().cast_bytes);
        in_a_row = if cast > before { in_a_row + 1 } else { 0 };
        in_a_row == 20
    });
    players.iter().for_each(|player| press(player, 1));
}

#[test]
fn a_node_with_no_trust_hosts_only_once_it_is_given_some() {
    let trusted = |trust| WeightFactors { trust, ..WeightFactors::default() };
    let node: Node<Game1> = start(Hosting::new_party().weight_factors(trusted(0.0)));
    wait_until(|| node.status().phase == Phase::NoHost);
    node.set_weight_factors(trusted(0.01));
    wait_until(|| node.status().phase == Phase::Playing);
}
