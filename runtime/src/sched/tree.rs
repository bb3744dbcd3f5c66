//! Changing the scheduling tree, and bringing the state that its nodes cache up to date.
//!
//! A change costs time for the tasks whose priority it really changes. A proxy that is the lowest in
//! a subtree also costs time for its ancestors, as it comes and goes. Call `notify::flush` afterwards.

use std::mem::replace;

use super::node::{Link, Node, Placement};
use super::notify::PriorityUpdate;
use crate::sched::priority::Priority;
use crate::sched::selector::{LaneId, QueueId};
use crate::task::{Table, TaskId};

impl Table {
    /// Puts a task that has just been added where it belongs.
    pub fn place(&mut self, index: u32, placement: Placement) {
        let Placement { scope, precedence, name, link } = &placement;
        self.set_lane(index, QueueId::built_in(scope.priority()).lane(*precedence));
        if scope.queue.is_none() && scope.signal.is_none() && name.is_none() && *link == Link::None
        {
            return;
        }
        if let Some(queue) = &scope.queue {
            queue.members.borrow_mut().insert(index);
        }
        self.add_node(index, placement);
        let node = self.node_mut(index);
        node.lowest_rank = node.compute_lowest_rank();
        self.join_parent(index);
        self.refresh(index, PriorityUpdate::Raised);
    }

    /// Takes a task that is ending out of the tree. Its children keep their base priority.
    pub fn leave_tree(&mut self, index: u32) {
        self.leave_parent(index);
        let node = self.node_mut(index);
        if let Some(queue) = &node.scope.queue {
            queue.forget(index);
        }
        let (children, was_boosted) = (std::mem::take(&mut node.children), node.boost.is_some());
        for (_, child) in children {
            let link = &mut self.node_mut(child).link;
            *link = if let Link::Proxy(_) = link { Link::Proxy(None) } else { Link::None };
            if was_boosted {
                self.refresh(child, PriorityUpdate::Other);
            }
        }
        self.skip_turn(index);
    }

    /// Moves a proxy to another owner. Returns false, and does nothing, if that would make a cycle.
    pub fn relink(&mut self, index: u32, link: Link) -> bool {
        let parent_of = |&index: &u32| Some(self.node(index)?.link.parent()?.index());
        let mut ancestors = std::iter::successors(link.parent().map(|id| id.index()), parent_of);
        if ancestors.any(|ancestor| ancestor == index) {
            return false;
        }
        self.leave_parent(index);
        self.node_mut(index).link = link;
        self.join_parent(index);
        self.refresh(index, PriorityUpdate::Other);
        true
    }

    /// Sets the base priority of a task that has no parent.
    pub fn set_priority(&mut self, index: u32, priority: Priority) {
        if let (Some(lane), None) = (self.slot(index).plain_lane(), self.node(index)) {
            return self.set_lane(index, QueueId::built_in(priority).lane(lane.precedence()));
        }
        let node = self.node_mut(index);
        node.scope.priority = Some(priority);
        let children: Vec<_> = node.children.iter().map(|&(_, child)| child).collect();
        for index in std::iter::once(index).chain(children) {
            self.refresh(index, PriorityUpdate::Other);
        }
    }

    /// Takes back one boost and gives another.
    pub fn exchange_boost(&mut self, index: u32, old: Option<Priority>, new: Option<Priority>) {
        let boosts = &mut self.node_mut(index).boosts;
        if let Some(old) = old {
            boosts[old.rank()] -= 1;
        }
        if let Some(new) = new {
            boosts[new.rank()] += 1;
        }
        let is_raise = old.is_none_or(|old| new.is_some_and(|new| new.outranks(old)));
        self.refresh(index, if is_raise { PriorityUpdate::Raised } else { PriorityUpdate::Other });
    }

    /// The task that `index` is a proxy for, however indirectly, or else itself.
    #[inline]
    pub fn owner(&self, mut index: u32) -> u32 {
        while let Some(Link::Proxy(Some(owner))) = self.node(index).map(|node| node.link) {
            index = owner.index();
        }
        index
    }

    /// The descendants of a task that belong to groups, and so are neither proxies nor continuations.
    pub fn group_children(&mut self, index: u32) -> Vec<u32> {
        let (mut unvisited, mut found) = (vec![index], Vec::new());
        while let Some(next) = unvisited.pop() {
            let Some(node) = self.node(next) else { continue };
            unvisited.extend(node.children.iter().map(|&(_, child)| child));
            if matches!(node.link, Link::Child(_)) && self.slot(next).state.is_live_future() {
                found.push(next);
            }
        }
        found
    }

    /// The least urgent base priority of a task and its descendants, unless it has ended.
    pub fn lowest_priority(&self, task: TaskId) -> Option<Priority> {
        let plain = self.find(task)?.plain_lane().map(LaneId::built_in_priority);
        self.node(task.index()).map(Node::lowest).or(plain)
    }

    fn join_parent(&mut self, index: u32) {
        let node = self.node_mut(index);
        if let (Some(parent), lowest_rank) = (node.link.parent(), node.lowest_rank) {
            self.node_mut(parent.index()).children.insert((lowest_rank, index));
            self.update_lowest_ranks(parent.index());
        }
    }

    fn leave_parent(&mut self, index: u32) {
        let node = self.node_mut(index);
        if let (Some(parent), lowest_rank) = (node.link.parent(), node.lowest_rank) {
            self.node_mut(parent.index()).children.remove(&(lowest_rank, index));
            self.update_lowest_ranks(parent.index());
        }
    }

    /// Propagates a change in a node's children upwards, for as long as it changes `lowest_rank`.
    fn update_lowest_ranks(&mut self, first: u32) {
        let (mut next, mut changed) = (Some(first), Vec::new());
        while let Some(index) = next {
            let node = self.node_mut(index);
            let lowest_rank = node.compute_lowest_rank();
            let old = replace(&mut node.lowest_rank, lowest_rank);
            if old == lowest_rank {
                break;
            }
            changed.push(index);
            next = node.link.parent().map(|parent| parent.index());
            if let Some(parent) = next {
                let siblings = &mut self.node_mut(parent).children;
                siblings.remove(&(old, index));
                siblings.insert((lowest_rank, index));
            }
        }
        for index in changed.into_iter().rev() {
            self.refresh(index, PriorityUpdate::Raised);
        }
    }

    /// Recomputes the cached state of a node, and of the descendants that this affects.
    pub(super) fn refresh(&mut self, first: u32, update: PriorityUpdate) {
        let (mut next, mut stale) = (Some(first), Vec::new());
        while let Some(index) = next.take().or_else(|| stale.pop()) {
            let was_at = self.priority(index);
            let (old_lane, node) = (self.lane(index), self.node_mut(index));
            let (old_priority, old_boost) = (node.scope.priority, node.boost);
            let lane = self.recompute(index);
            let node = self.node_mut(index);
            let mut boost = Priority::most_urgent([old_boost, node.boost]);
            // After a withdrawal, even a boost that is unchanged may now rest only on a cycle.
            if old_boost == node.boost && update == PriorityUpdate::Raised {
                boost = None;
            }
            let least_rank = match boost {
                _ if (old_priority, old_lane) != (node.scope.priority, lane) => 0,
                Some(boost) if boost.outranks(node.scope.priority()) => 0,
                Some(boost) => boost.rank() + 1,
                None => Priority::COUNT,
            };
            stale.extend(node.children.range((least_rank, 0)..).map(|&(_, child)| child));
            let raised_to = node.raised_to().filter(|boost| boost.outranks(was_at));
            if raised_to.is_some() || !node.observers.is_empty() {
                let task = self.slot(index).id(index);
                self.notifications.updates.push_back((task, update, raised_to));
            }
        }
    }

    /// Applies the tree's three rules to one node, whose parent is up to date. Returns its lane.
    fn recompute(&mut self, index: u32) -> LaneId {
        let (link, precedence) = (self.node_mut(index).link, self.lane(index).precedence());
        let parent = link.parent().and_then(|parent| self.node(parent.index()));
        let (priority, boost) = parent.map_or((None, None), |it| (it.scope.priority, it.boost));
        let node = self.node_mut(index);
        if let Link::Child(_) = link {
            node.scope.priority = priority;
        }
        let boost = Priority::most_urgent([node.own_boost(), boost]);
        node.boost = boost.filter(|boost| boost.outranks(node.lowest()));
        let priority = node.raised_to().or(node.scope.priority);
        let run_queue = match node.scope.queue.clone() {
            Some(queue) => queue.run_queue(priority, &mut self.selector),
            None => QueueId::built_in(priority.unwrap_or_default()),
        };
        self.set_lane(index, run_queue.lane(precedence));
        run_queue.lane(precedence)
    }
}
