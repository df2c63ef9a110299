//! Ordinary least squares for a sum of two terms.

use super::Fitted;

/// Below this squared sine of the angle between the terms, they differ by little more than rounding in the input.
const INDEPENDENT: f64 = 1e-6;

/// The values of the two terms, and what was measured there.
type Point = ([f64; 2], f64);

pub struct Solution {
    values: [f64; 2],
    covariance: Option<[[f64; 2]; 2]>,
    pub misfit: Option<f64>,
}

impl Solution {
    /// `None` if one term is a multiple of the other.
    pub fn of(points: &[Point]) -> Option<Self> {
        let sum = |of: &dyn Fn(&Point) -> f64| points.iter().map(of).sum::<f64>();
        let [xx, xy, yy] = [(0, 0), (0, 1), (1, 1)].map(|(i, j)| sum(&|(terms, _)| terms[i] * terms[j]));
        let determinant = Some(xx * yy - xy * xy).filter(|&determinant| determinant > INDEPENDENT * xx * yy)?;
        let inverse = scaled([[yy, -xy], [-xy, xx]], determinant.recip());
        let moments = [0, 1].map(|i| sum(&|(terms, measured)| terms[i] * measured));
        let values = inverse.map(|row| dot(row, moments));

        let residual = |&(terms, measured): &Point| measured - dot(terms, values);
        let count = Some(points.len() as f64).filter(|&count| count > 2.0);
        Some(Self {
            values,
            covariance: count.map(|count| scaled(inverse, sum(&|point| residual(point).powi(2)) / (count - 2.0))),
            misfit: count.map(|count| (sum(&|point| (residual(point) / point.1).powi(2)) / count).sqrt()),
        })
    }

    pub fn coefficients(&self) -> [Fitted; 2] {
        [[1.0, 0.0], [0.0, 1.0]].map(|axis| Fitted { value: dot(self.values, axis), error: self.error_along(axis) })
    }

    /// The standard error of a function of the coefficients that has this `gradient`.
    pub fn error_along(&self, gradient: [f64; 2]) -> Option<f64> {
        self.covariance.map(|covariance| dot(covariance.map(|row| dot(row, gradient)), gradient).sqrt())
    }
}

fn dot(a: [f64; 2], b: [f64; 2]) -> f64 {
    a[0] * b[0] + a[1] * b[1]
}

fn scaled(matrix: [[f64; 2]; 2], factor: f64) -> [[f64; 2]; 2] {
    matrix.map(|row| row.map(|entry| entry * factor))
}
