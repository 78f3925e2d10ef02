//! `std::__detail::_List_node_base`: a ring of nodes, linked both ways.

use core::cell::Cell;

use crate::intercept;

type Link = super::Link<Node>;

#[repr(C)]
struct Node {
    next: Cell<Link>,
    previous: Cell<Link>,
}

#[inline(always)]
fn join(first: Link, second: Link) {
    first.next.set(second);
    second.previous.set(first);
}

intercept! {
    // node._M_hook(position)
    fn _ZNSt8__detail15_List_node_base7_M_hookEPS0_(site; node: Link, position: Link) {
        join(position.checked(site, true).previous.get(), node);
        join(node, position);
    }

    // node._M_unhook()
    fn _ZNSt8__detail15_List_node_base9_M_unhookEv(site; node: Link) {
        join(node.checked(site, false).previous.get(), node.next.get());
    }

    // position._M_transfer(first, end)
    fn _ZNSt8__detail15_List_node_base11_M_transferEPS0_S1_(site; position: Link, first: Link, end: Link) {
        if position != end {
            let before_first = first.checked(site, true).previous.get();
            let (before_position, last) = (position.previous.get(), end.previous.get());
            join(before_first, end);
            join(before_position, first);
            join(last, position);
        }
    }
}
