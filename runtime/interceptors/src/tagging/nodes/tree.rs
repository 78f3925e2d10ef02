//! `std::_Rb_tree_node_base`: a red-black tree under a header node.
//!
//! The header is red. Its parent is the root, whose parent it is, and its children are the first
//! and the last node.

use core::cell::Cell;

use crate::intercept;

type Link = super::Link<Node>;

const LEFT: usize = 0;
const RIGHT: usize = 1;
const RED: u32 = 0;
const BLACK: u32 = 1;

#[repr(C)]
struct Node {
    color: Cell<u32>,
    parent: Cell<Link>,
    children: [Cell<Link>; 2],
}

impl Link {
    #[inline(always)]
    fn child(self, side: usize) -> Link {
        self.children[side % 2].get()
    }

    #[inline(always)]
    fn set_child(self, side: usize, child: Link) {
        self.children[side % 2].set(child);
        child.non_null().inspect(|child| child.parent.set(self));
    }

    #[inline(always)]
    fn side_of(self, child: Link) -> usize {
        usize::from(self.child(LEFT) != child)
    }

    #[inline(always)]
    fn is_red(self) -> bool {
        self.non_null().is_some_and(|node| node.color.get() == RED)
    }

    #[inline(always)]
    fn descend(mut self, side: usize) -> Link {
        while let Some(child) = self.child(side).non_null() {
            self = child;
        }
        self
    }

    /// The next node towards `side`, or the header if there is none.
    #[inline(always)]
    fn neighbor(mut self, side: usize) -> Link {
        if let Some(child) = self.child(side).non_null() {
            return child.descend(1 - side);
        }
        loop {
            let parent = self.parent.get();
            if parent.child(side) != self || parent.parent.get() == self {
                return parent;
            }
            self = parent;
        }
    }

    #[inline(always)]
    fn previous(self) -> Link {
        let is_header = self.is_red() && self.parent.get().parent.get() == self;
        if is_header { self.child(RIGHT) } else { self.neighbor(LEFT) }
    }
}

/// A tree, by its header.
#[derive(Clone, Copy)]
struct Tree(Link);

impl Tree {
    /// Links `new`, which may be null, into `old`'s parent instead of `old`.
    #[inline(always)]
    fn replace(self, old: Link, new: Link) {
        let parent = old.parent.get();
        if parent == self.0 {
            parent.parent.set(new);
            new.non_null().inspect(|new| new.parent.set(parent));
        } else {
            parent.set_child(parent.side_of(old), new);
        }
    }

    /// Moves `node` down towards `side`.
    fn rotate(self, node: Link, side: usize) {
        let pivot = node.child(1 - side);
        self.replace(node, pivot);
        node.set_child(1 - side, pivot.child(side));
        pivot.set_child(side, node);
    }

    fn insert(self, mut node: Link, parent: Link, side: usize) {
        let header = self.0;
        node.color.set(RED);
        node.parent.set(parent);
        node.children.iter().for_each(|child| child.set(Link::NULL));
        if parent == header {
            header.children.iter().chain([&header.parent]).for_each(|link| link.set(node));
        } else {
            parent.children[side].set(node);
            if header.child(side) == parent {
                header.children[side].set(node);
            }
        }
        while node.parent.get() != header && node.parent.get().is_red() {
            let (mut parent, grandparent) = (node.parent.get(), node.parent.get().parent.get());
            let side = grandparent.side_of(parent);
            let uncle = grandparent.child(1 - side);
            grandparent.color.set(RED);
            if uncle.is_red() {
                [parent, uncle].iter().for_each(|node| node.color.set(BLACK));
                node = grandparent;
                continue;
            }
            if parent.child(side) != node {
                self.rotate(parent, side);
                parent = node;
            }
            parent.color.set(BLACK);
            self.rotate(grandparent, 1 - side);
            break;
        }
        header.parent.get().color.set(BLACK);
    }

    fn remove(self, node: Link) {
        for side in [LEFT, RIGHT].into_iter().filter(|&side| self.0.child(side) == node) {
            self.0.children[side].set(node.neighbor(1 - side));
        }
        // The unlinked node has at most one child, which replaces it.
        let has_both = node.child(LEFT) != Link::NULL && node.child(RIGHT) != Link::NULL;
        let unlinked = if has_both { node.child(RIGHT).descend(LEFT) } else { node };
        let replacement = unlinked.child(LEFT).non_null().unwrap_or(unlinked.child(RIGHT));
        let (mut parent, was_red) = (unlinked.parent.get(), unlinked.is_red());
        self.replace(unlinked, replacement);
        if has_both {
            self.replace(node, unlinked);
            [LEFT, RIGHT].into_iter().for_each(|side| unlinked.set_child(side, node.child(side)));
            unlinked.color.set(node.color.get());
            if parent == node {
                parent = unlinked;
            }
        }
        if !was_red {
            self.rebalance_after_removal(replacement, parent);
        }
    }

    /// Rebalances the tree when paths through `node`, which may be null, are one black node short.
    fn rebalance_after_removal(self, mut node: Link, mut parent: Link) {
        while parent != self.0 && !node.is_red() {
            let side = parent.side_of(node);
            let mut sibling = parent.child(1 - side);
            if sibling.is_red() {
                sibling.color.swap(&parent.color);
                self.rotate(parent, side);
                sibling = parent.child(1 - side);
            }
            if !sibling.child(1 - side).is_red() {
                let near = sibling.child(side);
                sibling.color.set(RED);
                if !near.is_red() {
                    (node, parent) = (parent, parent.parent.get());
                    continue;
                }
                self.rotate(sibling, 1 - side);
                sibling = near;
            }
            sibling.color.set(parent.color.replace(BLACK));
            sibling.child(1 - side).color.set(BLACK);
            return self.rotate(parent, side);
        }
        node.non_null().inspect(|node| node.color.set(BLACK));
    }
}

intercept! {
    fn _ZSt18_Rb_tree_incrementPSt18_Rb_tree_node_base(site; node: Link) -> Link {
        node.checked(site, false).neighbor(RIGHT)
    }

    fn _ZSt18_Rb_tree_incrementPKSt18_Rb_tree_node_base(site; node: Link) -> Link {
        node.checked(site, false).neighbor(RIGHT)
    }

    fn _ZSt18_Rb_tree_decrementPSt18_Rb_tree_node_base(site; node: Link) -> Link {
        node.checked(site, false).previous()
    }

    fn _ZSt18_Rb_tree_decrementPKSt18_Rb_tree_node_base(site; node: Link) -> Link {
        node.checked(site, false).previous()
    }

    fn _ZSt29_Rb_tree_insert_and_rebalancebPSt18_Rb_tree_node_baseS0_RS_(site; to_left: bool, node: Link, parent: Link, header: Link) {
        Tree(header).insert(node, parent.checked(site, true), usize::from(!to_left))
    }

    fn _ZSt28_Rb_tree_rebalance_for_erasePSt18_Rb_tree_node_baseRS_(site; node: Link, header: Link) -> Link {
        Tree(header).remove(node.checked(site, true));
        node
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    /// Checks the links and colours below `node`, and returns the black nodes on any path.
    fn black_height(node: Link, parent: Link) -> usize {
        let Some(node) = node.non_null() else { return 0 };
        assert!(node.parent.get() == parent && !(node.is_red() && parent.is_red()));
        let [left, right] = [LEFT, RIGHT].map(|side| black_height(node.child(side), node));
        assert_eq!(left, right);
        left + usize::from(!node.is_red())
    }

    #[test]
    fn random_changes_keep_the_order_and_the_balance() {
        let blank = |_| Node {
            color: RED.into(),
            parent: Link::NULL.into(),
            children: [Link::NULL.into(), Link::NULL.into()],
        };
        let nodes: Vec<_> = (0..=64).map(blank).collect();
        let link = |key: usize| super::super::Link((&raw const nodes[key]).cast_mut());
        let (header, mut keys, mut random) =
            (link(64), BTreeSet::new(), fastrand::Rng::with_seed(1));
        for round in 0..20_000 {
            let key = random.usize(..if round < 2000 { 4 } else { 64 });
            if keys.remove(&key) {
                Tree(header).remove(link(key));
            } else {
                let side = |node: Link| usize::from(link(key).0 > node.0);
                let path = core::iter::successors(header.parent.get().non_null(), |&node| {
                    node.child(side(node)).non_null()
                });
                let parent = path.last().unwrap_or(header);
                Tree(header).insert(link(key), parent, side(parent));
                keys.insert(key);
            }
            black_height(header.parent.get(), header);
            let mut node = header.child(LEFT);
            for &key in &keys {
                assert!(node == link(key) && node.neighbor(RIGHT).previous() == node);
                node = node.neighbor(RIGHT);
            }
            assert!(node == header);
        }
    }
}
