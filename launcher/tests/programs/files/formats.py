"""Writes files with Python's own I/O, NumPy, HDF5 and NetCDF, and reads some back."""

import os
import shutil
import subprocess

import h5py
import netCDF4
import numpy as np

field = np.arange(90000.0).reshape(300, 300)

with open("text.out", "w") as text:
    text.writelines(f"line {number}\n" for number in range(20000))
    text.flush()
    print(
        subprocess.run(["wc", "-l", "text.out"], capture_output=True, check=True).stdout
    )
    subprocess.run(["echo", "from a child"], stdout=text, check=True)
    text.write("the end\n")
shutil.copy2("text.out", "copy.out")

with open("draft.out", "wb") as draft:
    np.save(draft, field)
os.replace("draft.out", "array.npy")
print(np.load("array.npy", mmap_mode="r").sum())

with h5py.File("hdf5.out", "w") as file:
    series = file.create_dataset(
        "series", (0, 300, 300), "f8", maxshape=(None, 300, 300), track_times=False
    )
    for step in range(5):
        series.resize(step + 1, axis=0)
        series[step] = field + step
        file.flush()
    file.create_dataset("packed", data=field, compression="gzip", track_times=False)
with h5py.File("hdf5.out", "r+") as file:
    file.attrs["total"] = file["series"][...].sum()
    print(file.attrs["total"])

for kind in ["NETCDF3_64BIT_OFFSET", "NETCDF4"]:
    with netCDF4.Dataset(f"{kind}.out", "w", format=kind) as data:
        for name, size in [("time", None), ("y", 300), ("x", 300)]:
            data.createDimension(name, size)
        heat = data.createVariable("heat", "f8", ("time", "y", "x"))
        for step in range(5):
            heat[step] = field * step
    with netCDF4.Dataset(f"{kind}.out") as data:
        print(data["heat"][...].sum())
