# Compiles a target's files of one name, such as every cuda.cu, together. Most of a small file's
# time goes on its headers, and files in different folders share no namespace, so nothing clashes.
function(voxops_merge_namesakes target)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(GET source STEM group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
endfunction()
