"""Install Label Studio now, where the tests would install it when they first start it."""

from partialab.studio.installation import default_folder, install

install(default_folder())
