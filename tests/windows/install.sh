#!/bin/sh
# Installs this checkout's wheel for Windows Python in build/windows, doing only what is missing.
set -eu
uv=$1 wine=tests/windows/wine root=build/windows
drive=$root/wine/drive_c

for tool in wine x86_64-w64-mingw32-gcc micromamba; do
    command -v $tool >/dev/null && continue
    echo "$tool is missing. Put micromamba on PATH, and on Debian run:" >&2
    echo "  apt-get install wine wine64 gcc-mingw-w64-x86-64-win32" >&2
    exit 1
done

if [ ! -e $root/ready ]; then
    rm -rf $root && mkdir -p $root
    $wine winecfg -v win10
    x86_64-w64-mingw32-gcc -shared -o $drive/windows/system32/bcryptprimitives.dll \
        tests/windows/random_bytes.c
    # Before Python 3.13, Dask's clock for Windows spins for ever under Wine.
    micromamba create --yes --quiet --prefix "$PWD/$drive/python" --platform win-64 \
        --override-channels --channel conda-forge python=3.13
    # Python can do without these, and Wine crashes on each.
    rm $drive/python/DLLs/_wmi.pyd $drive/python/DLLs/_tkinter.pyd
    echo 'import _winapi; del _winapi.CopyFile2' >$drive/python/Lib/sitecustomize.py
    cp --remove-destination $drive/python/ucrtbase.dll $drive/windows/system32/
    $wine 'C:\python\python.exe' -m venv 'C:\venv'
    touch $root/ready
fi

$uv export --quiet --locked --no-dev --no-emit-project --no-hashes -o $root/requirements.txt
$uv pip install --quiet --python-platform windows --python-version 3.13 --only-binary :all: \
    --target $drive/venv/Lib/site-packages --requirement $root/requirements.txt

# By way of an sdist, which leaves out what earlier builds left. Windows' pip makes cogvox.exe.
rm -rf $root/dist
$uv build --quiet --out-dir $root/dist
$wine 'C:\venv\Scripts\python.exe' -m pip install --quiet --no-index --no-deps --force-reinstall \
    $root/dist/*.whl
