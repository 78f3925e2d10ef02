//! Network addresses, and the databases that name them.

use libc::{addrinfo, hostent, netent, protoent, servent, socklen_t};

use crate::library::accounts::ResultPointer;
use crate::library::prelude::*;

fn get_address_size(family: c_int) -> usize {
    match family {
        libc::AF_INET => size_of::<libc::in_addr>(),
        libc::AF_INET6 => size_of::<libc::in6_addr>(),
        _ => 0,
    }
}

/// Reads as much of a socket address as its family has, since `size` may be generous.
unsafe fn reads_socket_address(site: Site, address: *const libc::sa_family_t, size: socklen_t) {
    let needed = match read_or_default(address).into() {
        libc::AF_INET => size_of::<libc::sockaddr_in>(),
        libc::AF_INET6 => size_of::<libc::sockaddr_in6>(),
        _ => size_of::<libc::sa_family_t>(),
    };
    reads(site, address.cast::<c_void>(), needed.min(size.to_count()));
}

type Ethernet = [u8; 6];

describe! {
    inet_ntop(family: c_int, address: Bytes, to: Chars, capacity: socklen_t) -> Written {
        before: reads(address, get_address_size(family))
    };
    inet_pton(family: c_int, text: Text, address: Bytes) -> Positive {
        after: writes(address, get_address_size(family))
    };
    __inet_ntop_chk(
        family: c_int, address: Bytes, to: Chars, capacity: socklen_t, object_size: usize
    ) -> Written {
        before: reads(address, get_address_size(family)),
            check_fortified_size(to, capacity, object_size)
    };
    __inet_pton_chk(family: c_int, text: Text, address: Bytes, object_size: usize) -> Positive {
        before: check_fortified_size(address, get_address_size(family), object_size);
        after: writes(address, get_address_size(family))
    };
    inet_aton(text: Text, address: Out<libc::in_addr>) -> Positive;
    inet_addr | if_nametoindex(text: Text) -> c_uint;
    if_indextoname(index: c_uint, to: Chars) -> Written;
    getifaddrs(list: Out<Bytes>) -> Code;

    ether_aton(text: Text) -> Shared<Ethernet>;
    ether_aton_r(text: Text, address: Out<Ethernet>) -> Bytes;
    ether_ntoa(address: In<Ethernet>) -> Written;
    ether_ntoa_r(address: In<Ethernet>, to: Chars) -> Written;
    ether_hostton(host: Text, address: Out<Ethernet>) -> Code;
    ether_ntohost(host: Chars, address: In<Ethernet>) -> Code {
        after: writes_text(host)
    };
    ether_line(line: Text, address: Out<Ethernet>, host: Chars) -> Code {
        after: writes_text(host)
    };

    getaddrinfo(host: Text, service: Text, hints: In<addrinfo>, list: Out<Bytes>) -> Code;
    getnameinfo(
        address: *const libc::sa_family_t, size: socklen_t, host: Chars, host_capacity: socklen_t,
        service: Chars, service_capacity: socklen_t, flags: c_int
    ) -> Code {
        before: reads_socket_address(address, size);
        after: writes_text_within(host, host_capacity),
            writes_text_within(service, service_capacity)
    };

    gethostbyname(name: Text) -> Shared<hostent>;
    gethostbyname2(name: Text, family: c_int) -> Shared<hostent>;
    gethostbyaddr(address: Bytes, size: socklen_t, family: c_int) -> Shared<hostent> {
        before: reads(address, size)
    };
    gethostent() -> Shared<hostent>;
    gethostbyname_r(
        name: Text, entry: Set<hostent>, buffer: Bytes, capacity: usize, found: ResultPointer,
        error: Set<c_int>
    ) -> Code {
        before: writes(buffer, capacity)
    };
    gethostbyname2_r(
        name: Text, family: c_int, entry: Set<hostent>, buffer: Bytes, capacity: usize,
        found: ResultPointer,
        error: Set<c_int>
    ) -> Code {
        before: writes(buffer, capacity)
    };
    gethostbyaddr_r(
        address: Bytes, size: socklen_t, family: c_int, entry: Set<hostent>, buffer: Bytes,
        capacity: usize, found: ResultPointer, error: Set<c_int>
    ) -> Code {
        before: reads(address, size), writes(buffer, capacity)
    };
    gethostent_r(
        entry: Set<hostent>, buffer: Bytes, capacity: usize, found: ResultPointer, error: Set<c_int>
    ) -> Code {
        before: writes(buffer, capacity)
    };

    getnetbyname(name: Text) -> Shared<netent>;
    getnetbyaddr(network: u32, family: c_int) -> Shared<netent>;
    getnetent() -> Shared<netent>;

    getprotobyname(name: Text) -> Shared<protoent>;
    getprotobynumber(number: c_int) -> Shared<protoent>;
    getprotoent() -> Shared<protoent>;
    getprotobyname_r(
        name: Text, entry: Set<protoent>, buffer: Bytes, capacity: usize, found: ResultPointer
    ) -> Code {
        before: writes(buffer, capacity)
    };
    getprotobynumber_r(
        number: c_int, entry: Set<protoent>, buffer: Bytes, capacity: usize, found: ResultPointer
    ) -> Code {
        before: writes(buffer, capacity)
    };
    getprotoent_r(
        entry: Set<protoent>, buffer: Bytes, capacity: usize, found: ResultPointer
    ) -> Code {
        before: writes(buffer, capacity)
    };

    getservbyname(name: Text, protocol: Text) -> Shared<servent>;
    getservbyport(port: c_int, protocol: Text) -> Shared<servent>;
    getservbyname_r(
        name: Text, protocol: Text, entry: Set<servent>, buffer: Bytes, capacity: usize,
        found: ResultPointer
    ) -> Code {
        before: writes(buffer, capacity)
    };
    getservbyport_r(
        port: c_int, protocol: Text, entry: Set<servent>, buffer: Bytes, capacity: usize,
        found: ResultPointer
    ) -> Code {
        before: writes(buffer, capacity)
    };
    getservent_r(
        entry: Set<servent>, buffer: Bytes, capacity: usize, found: ResultPointer
    ) -> Code {
        before: writes(buffer, capacity)
    };

    dn_expand(message: Bytes, end: Bytes, name: Bytes, to: Chars, capacity: c_int) -> Status {
        after(size): reads(name, size), writes_text(to)
    };
    dn_comp(name: Text, to: Bytes, capacity: c_int, earlier: Bytes, last: Bytes) -> Status {
        after(size): writes(to, size)
    };
    __b64_ntop(from: Bytes, size: usize, to: Chars, capacity: usize) -> Status {
        before: reads(from, size); after: writes_text(to)
    };
    __b64_pton(text: Text, to: Bytes, capacity: usize) -> Status { after(size): writes(to, size) };
}
