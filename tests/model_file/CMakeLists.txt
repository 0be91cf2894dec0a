gantry_add_test(model_file
  SOURCES ../cache/cache_fixture.cpp ../modules/code.cpp format_test.cpp pack_test.cpp publish_test.cpp recorded_test.cpp
          save_test.cpp
  LIBRARIES gantry_compile gantry_job gantry_test_support gantry_model OpenSSL::Crypto nlohmann_json::nlohmann_json
  NEEDS gantry)
gantry_embed(test-model_file gantry::testing::stored_models BASE ${CMAKE_CURRENT_SOURCE_DIR} FILES version_1.hex)
