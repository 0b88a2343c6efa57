import os

import pytest

from hrl.errors import InputError
from hrl.runtime.checks import check_fits_memory


def test_a_size_is_refused_from_the_first_byte_beyond_physical_memory():
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    check_fits_memory("buffer_size", physical)
    with pytest.raises(InputError, match=f"this machine has {physical / 2**30:,.1f} GiB"):
        check_fits_memory("buffer_size", physical + 1)


def test_the_refusal_names_the_setting_and_what_it_would_need():
    with pytest.raises(InputError, match=r"^max_ticks=7 would need 1,048,576\.0 GiB of memory"):
        check_fits_memory("max_ticks=7", 2**50)
