"""Run as a program, this compiles emulator and solver into Numba's cache while the device compiles its estimator."""

from edgewise_host.emulator.scenarios import scenario
from edgewise_host.solver.learn import solve

if __name__ == "__main__":
    solve(scenario("plant").samples(400), threads=1)
