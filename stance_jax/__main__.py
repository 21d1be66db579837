from stance_jax.cli.main import main

main()
