//! Offloads a function of the program's own: the histogram of a field.

use fatnode::mpi::traits::Communicator;
use fatnode::{Offload, Role};

fn main() {
    fatnode::with_mpi(|world| {
        let mut setup = Offload::builder();
        let histogram = setup.register("histogram", |bins: usize, call| {
            let mut counts = vec![0u64; bins];
            for value in call.input::<f64>(0)? {
                counts[(value * bins as f64) as usize] += 1;
            }
            Ok(counts)
        });

        // Servers serve in here, and return when every client has finished.
        let Role::Client(client) = setup.split(world)? else { return Ok(()) };

        let mut field = client.buffer::<f64>(1_000_000)?;
        for (i, value) in field.iter_mut().enumerate() {
            *value = (i as f64 / 1e6).powi(2);
        }
        let field = field.freeze();

        let request = client.start(&histogram, &4, &field)?; // No copy, and no waiting.
        let mean = field.iter().sum::<f64>() / 1e6; // Meanwhile, the server counts.
        println!("rank {}: mean {mean:.3}, histogram {:?}", client.comm().rank(), request.wait()?);
        client.finish()?;
        Ok(())
    });
}
