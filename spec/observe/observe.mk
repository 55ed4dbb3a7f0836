# Parsers that are not ours check the JSON and the SVG that we write.
PACKAGES += lua-cjson libxml2-utils
