//! Points, sizes and rectangles, in whatever unit the app lays out in: pixels, or terminal cells.

/// A position, with `y` growing downwards.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Point {
    /// The distance from the left.
    pub x: f64,
    /// The distance from the top.
    pub y: f64,
}

/// A width and a height.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Size {
    /// The extent along `x`.
    pub width: f64,
    /// The extent along `y`.
    pub height: f64,
}

/// An axis-aligned rectangle.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Rect {
    /// Its top left corner.
    pub origin: Point,
    /// Its extent from there.
    pub size: Size,
}

impl Point {
    /// The point at `x`, `y`.
    pub const fn new(x: f64, y: f64) -> Point {
        Point { x, y }
    }
}

impl Size {
    /// The size `width` by `height`.
    pub const fn new(width: f64, height: f64) -> Size {
        Size { width, height }
    }

    pub(super) fn area(self) -> f64 {
        self.width * self.height
    }

    /// Like `!=`, but two NaNs are equal. Otherwise a NaN size would count as changed in every
    /// frame.
    pub(super) fn differs_from(self, other: Size) -> bool {
        let differs = |a: f64, b: f64| a != b && !(a.is_nan() && b.is_nan());
        differs(self.width, other.width) || differs(self.height, other.height)
    }
}

impl Rect {
    /// The rectangle of `width` by `height` whose top left corner is at `x`, `y`.
    pub const fn new(x: f64, y: f64, width: f64, height: f64) -> Rect {
        Rect { origin: Point::new(x, y), size: Size::new(width, height) }
    }

    pub(super) fn shifted(self, dx: f64, dy: f64) -> Rect {
        Rect { origin: Point::new(self.origin.x + dx, self.origin.y + dy), ..self }
    }

    /// As on the web, rectangles that only touch do intersect, in an empty rectangle.
    pub(super) fn intersection(self, other: Rect) -> Option<Rect> {
        let (left, top) = (self.origin.x.max(other.origin.x), self.origin.y.max(other.origin.y));
        let right = (self.origin.x + self.size.width).min(other.origin.x + other.size.width);
        let bottom = (self.origin.y + self.size.height).min(other.origin.y + other.size.height);
        (left <= right && top <= bottom).then(|| Rect::new(left, top, right - left, bottom - top))
    }
}
