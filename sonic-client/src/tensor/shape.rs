//! Shapes as types.

use std::marker::PhantomData;

use super::sealed::Sealed;
use super::{Array, View, ViewMut};

/// The shape and element type of one batch entry. The [module](super) has a table of them.
pub trait Shape: Sealed + 'static {
    /// The innermost type.
    type Element: 'static;
    /// An entry, for reading.
    type Ref<'a>: Copy;
    /// An entry, for writing.
    type Mut<'a>;

    /// Appends the dimensions, with -1 for a variable one.
    #[doc(hidden)]
    fn push_dims(dims: &mut Vec<i64>);

    #[doc(hidden)]
    fn view<'a>(dims: &'a [usize], flat: &'a [Self::Element]) -> Self::Ref<'a>;

    #[doc(hidden)]
    fn view_mut<'a>(dims: &'a [usize], flat: &'a mut [Self::Element]) -> Self::Mut<'a>;
}

/// A shape with a variable dimension behind its first one.
pub trait Nested: Shape {
    /// The shape less its first dimension.
    type Inner: Shape<Element = Self::Element> + ?Sized;
}

/// A dimension of size `N` in front of a shape `S` that has variable dimensions.
#[derive(Debug)]
pub struct Fixed<const N: usize, S: ?Sized>(PhantomData<S>);

/// A variable dimension in front of a shape `S` that has more of them.
#[derive(Debug)]
pub struct Var<S: ?Sized>(PhantomData<S>);

impl<A: Array> Shape for A {
    type Element = A::Element;
    type Ref<'a> = &'a Self;
    type Mut<'a> = &'a mut Self;

    fn push_dims(dims: &mut Vec<i64>) {
        A::push_sizes(dims);
    }

    fn view<'a>(_: &'a [usize], flat: &'a [A::Element]) -> &'a Self {
        &Self::nest(flat)[0]
    }

    fn view_mut<'a>(_: &'a [usize], flat: &'a mut [Self::Element]) -> &'a mut Self {
        &mut Self::nest_mut(flat)[0]
    }
}

impl<A: Array> Sealed for [A] {}

impl<A: Array> Shape for [A] {
    type Element = A::Element;
    type Ref<'a> = &'a Self;
    type Mut<'a> = &'a mut Self;

    fn push_dims(dims: &mut Vec<i64>) {
        dims.push(-1);
        A::push_sizes(dims);
    }

    fn view<'a>(_: &'a [usize], flat: &'a [Self::Element]) -> &'a Self {
        A::nest(flat)
    }

    fn view_mut<'a>(_: &'a [usize], flat: &'a mut [Self::Element]) -> &'a mut Self {
        A::nest_mut(flat)
    }
}

macro_rules! nested {
    ($type:ty, $dim:expr $(, $size:ident)?) => {
        impl<$(const $size: usize,)? S: Shape + ?Sized> Sealed for $type {}

        impl<$(const $size: usize,)? S: Shape + ?Sized> Nested for $type {
            type Inner = S;
        }

        impl<$(const $size: usize,)? S: Shape + ?Sized> Shape for $type {
            type Element = S::Element;
            type Ref<'a> = View<'a, Self>;
            type Mut<'a> = ViewMut<'a, Self>;

            fn push_dims(dims: &mut Vec<i64>) {
                dims.push($dim);
                S::push_dims(dims);
            }

            fn view<'a>(dims: &'a [usize], flat: &'a [S::Element]) -> View<'a, Self> {
                View { dims, flat }
            }

            fn view_mut<'a>(dims: &'a [usize], flat: &'a mut [S::Element]) -> ViewMut<'a, Self> {
                ViewMut { dims, flat }
            }
        }
    };
}

nested!(Fixed<N, S>, N.try_into().unwrap_or(i64::MAX), N);
nested!(Var<S>, -1);
