//! XDR, the serialization of Sun RPC, from libtirpc or glibc's compatibility symbols.
//!
//! If libtirpc is loaded by `dlopen`, its streams reach glibc's functions through these
//! interceptors. The two libraries' tables of stream operations agree only in the entries that the
//! original functions use, so each fixed-width function is built on an original one.

use crate::library::prelude::*;

/// An `XDR` stream, of which only the first field, the direction, is read here.
type Xdr = In<c_int>;
const ENCODE: c_int = 0;
const DECODE: c_int = 1;

unsafe fn check_encoded<T>(site: Site, stream: Xdr, from: *const T, count: impl ElementCount) {
    if *stream.0 == ENCODE {
        reads(site, from, count);
    }
}

unsafe fn check_decoded<T>(site: Site, stream: Xdr, to: *const T, count: impl ElementCount) {
    if *stream.0 == DECODE {
        writes(site, to, count);
    }
}

#[inline(always)]
unsafe fn check_scalar<T>(
    site: Site,
    stream: Xdr,
    value: *mut T,
    convert: impl FnOnce() -> c_int,
) -> c_int {
    stream.before(site);
    check_encoded(site, stream, value, 1);
    let succeeded = convert();
    check_decoded(site, stream, value, c_int::from(succeeded != 0));
    succeeded
}

macro_rules! scalars {
    ($($original:ident $(| $alias:ident)*: $type:ty;)*) => {$(
        scalars!(@one $original $original $type);
        $(scalars!(@one $alias $original $type);)*
    )*};
    (@one $name:ident $original:ident $type:ty) => {
        intercept! {
            fn $name(site; stream: Xdr, value: *mut $type) -> c_int {
                unsafe extern "C" {
                    #[link_name = stringify!($original)]
                    fn convert(stream: Xdr, value: *mut $type) -> c_int;
                }
                check_scalar(site, stream, value, || convert(stream, value))
            }
        }
    };
}

scalars! {
    xdr_char | xdr_int8_t: i8;
    xdr_u_char | xdr_uint8_t: u8;
    xdr_short | xdr_int16_t: i16;
    xdr_u_short | xdr_uint16_t: u16;
    xdr_int | xdr_int32_t: i32;
    xdr_u_int | xdr_uint32_t: u32;
    xdr_long: c_long;
    xdr_u_long: c_long;
    xdr_hyper: i64;
    xdr_u_hyper: u64;
    xdr_longlong_t: i64;
    xdr_u_longlong_t: u64;
    xdr_bool: c_int;
    xdr_enum: c_int;
    xdr_float: f32;
    xdr_double: f64;
}

/// Converts `value` as two words, high first. libtirpc's `xdr_hyper` would call `xdr_int64_t` back.
unsafe fn convert_64_bits(stream: Xdr, value: *mut u64) -> c_int {
    unsafe extern "C" {
        fn xdr_u_int(stream: Xdr, value: *mut u32) -> c_int;
    }
    let input = if *stream.0 == ENCODE { *value } else { 0 };
    let (mut high, mut low) = ((input >> 32) as u32, input as u32);
    let succeeded = xdr_u_int(stream, &mut high) != 0 && xdr_u_int(stream, &mut low) != 0;
    if succeeded && *stream.0 == DECODE {
        *value = u64::from(high) << 32 | u64::from(low);
    }
    succeeded.into()
}

macro_rules! scalars_of_64_bits {
    ($($name:ident)*) => {intercept! {$(
        fn $name(site; stream: Xdr, value: *mut u64) -> c_int {
            check_scalar(site, stream, value, || convert_64_bits(stream, value))
        }
    )*}};
}

scalars_of_64_bits!(xdr_int64_t xdr_uint64_t xdr_quad_t xdr_u_quad_t);

unsafe fn check_encoded_bytes(site: Site, stream: Xdr, data: In<Bytes>, size: In<c_uint>) {
    if *stream.0 == ENCODE {
        reads(site, *data.0, *size.0);
    }
}

unsafe fn check_encoded_text(site: Site, stream: Xdr, text: In<Chars>) {
    if *stream.0 == ENCODE {
        reads_text(site, *text.0);
    }
}

unsafe fn check_decoded_text(site: Site, stream: Xdr, text: In<Chars>) {
    if *stream.0 == DECODE {
        writes(site, text.0, 1);
        writes_text(site, *text.0);
    }
}

/// `XDR`: the direction, four pointers and a count.
type XdrStorage = [usize; 6];

describe! {
    xdrmem_create(stream: Set<XdrStorage>, buffer: Bytes, size: c_uint, direction: c_int) -> () {
        before: writes(buffer, if direction == ENCODE { size } else { 0 })
    };
    xdrstdio_create(stream: Set<XdrStorage>, file: Stream, direction: c_int) -> ();
    xdr_bytes(stream: Xdr, data: In<Bytes>, size: In<c_uint>, max_size: c_uint) -> Positive {
        before: check_encoded_bytes(stream, data, size);
        after: check_decoded(stream, size.0, 1), check_decoded(stream, *data.0, *size.0)
    };
    xdr_opaque(stream: Xdr, data: Bytes, size: c_uint) -> Positive {
        before: check_encoded(stream, data, size); after: check_decoded(stream, data, size)
    };
    xdr_string(stream: Xdr, text: In<Chars>, max_size: c_uint) -> Positive {
        before: check_encoded_text(stream, text); after: check_decoded_text(stream, text)
    };
}
